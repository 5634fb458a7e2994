"""Times sleeping benchmarks on one stand-in GPU and on eight: ``python -m support.eight_gpus``."""

import os
import tempfile
import time
from pathlib import Path

from gpuconform.runner.schedule.loop import ROUNDS
from support import cuda_standin
from support.commands import Shell

BENCHMARKS = """
    from gpuconform.backends.cuda.libcuda import delay

    @primary()
    @pytest.mark.parametrize("number", range(18))
    def test_kernel(device, measure, number):
        measure(lambda: delay(int(device.stream), 25_000), unit="ms", parameters={})

    if os.environ["WITH_HOST_CLOCK"]:
        @primary()
        @pytest.mark.parametrize("number", range(12))
        def test_overhead(device, measure, number):
            measure(lambda: time.sleep(0.001), unit="ms", clock="host", parameters={})
"""
MIXES = {"18 by the device's clock": "", "and 12 by the host's": "1"}


def seconds_for(gpus, with_host_clock, folder):
    shell, out = Shell(folder), f"run-{gpus}-{with_host_clock}"
    variables = cuda_standin.environment(folder, devices=gpus)
    shell.variables |= dict(variables.items() - os.environ.items())
    arguments = shell.own_checks(BENCHMARKS, device="cuda", out=out)
    started = time.monotonic()
    finished = shell(*arguments, "--profile", "standard", WITH_HOST_CLOCK=with_host_clock)
    seconds = time.monotonic() - started
    assert finished.returncode == 0, finished.stdout
    processes = [len(report.benchmarks[0].samples) for report in shell.load(out).devices]
    assert len(processes) == gpus
    assert min(processes) >= ROUNDS["standard"]
    return seconds


if __name__ == "__main__":
    print("| Benchmarks | One GPU, s | Eight, s | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for label, setting in MIXES.items():
            one, eight = (seconds_for(gpus, setting, Path(scratch)) for gpus in (1, 8))
            print(f"| {label} | {one:.0f} | {eight:.0f} | {eight / one:.1f} |", flush=True)
