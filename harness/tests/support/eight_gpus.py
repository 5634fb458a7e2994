"""Times sleeping benchmarks on one stand-in GPU and on eight: ``python -m support.eight_gpus``.

The links' latency is timed too, and each context takes a second, as on a real driver.
"""

import os
import tempfile
import time
from pathlib import Path

from gpuconform.speed.model import LEAST_UNITS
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
    variables = cuda_standin.environment(folder, devices=gpus, context_ms=1000)
    shell.variables |= dict(variables.items() - os.environ.items())
    arguments = shell.own_checks(BENCHMARKS, device="cuda", out=out)
    arguments += ["--only", "interconnect", "-k", "test_own.py or interconnect.latency"]
    settings = {"WITH_HOST_CLOCK": with_host_clock, "GPUCONFORM_WORKERS": "8"}
    started = time.monotonic()
    finished = shell(*arguments, "--profile", "standard", **settings)
    seconds = time.monotonic() - started
    assert finished.returncode == 0, finished.stdout
    processes = [len(report.benchmarks[0].samples) for report in shell.load(out).devices]
    assert len(processes) == gpus
    assert min(processes) >= LEAST_UNITS
    return seconds


if __name__ == "__main__":
    print("| Benchmarks | One GPU, s | Eight, s | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for label, setting in MIXES.items():
            one, eight = (seconds_for(gpus, setting, Path(scratch)) for gpus in (1, 8))
            print(f"| {label} | {one:.0f} | {eight:.0f} | {eight / one:.1f} |", flush=True)
