"""Times sleeping benchmarks on one stand-in GPU and on eight: ``python -m support.eight_gpus``.

The links' latency is timed too. The driver makes contexts one after another, for all its GPUs.
The checks are left out, since GPUs run them side by side.
"""

import argparse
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
        measure(lambda: delay(int(device.stream), 10_000), unit="ms", parameters={})

    @primary()
    @pytest.mark.parametrize("number", range(12))
    def test_overhead(device, measure, number):
        measure(lambda: time.sleep(0.001), unit="ms", clock="host", parameters={})
"""
# The stand-in's clock is the host's, which would make the number of processes a matter of luck.
POLICY = "[speed]\nrun_spread_device = 0.5\nrun_spread_host = 0.5\n"


def cost_of(gpus, context_ms, folder):
    """Return a run's seconds, and the most processes that any benchmark had."""
    shell, out = Shell(folder), f"run-{gpus}"
    variables = cuda_standin.environment(folder, devices=gpus, context_ms=context_ms)
    shell.variables |= dict(variables.items() - os.environ.items())
    (folder / "policy.toml").write_text(POLICY)
    arguments = shell.own_checks(BENCHMARKS, device="cuda", out=out)
    arguments += ["--only", "interconnect", "-k", "test_own.py or interconnect.latency"]
    arguments += ["--profile", "standard", "--policy", "policy.toml"]
    started = time.monotonic()
    finished = shell(*arguments, GPUCONFORM_WORKERS="8")
    seconds = time.monotonic() - started
    assert finished.returncode == 0, finished.stdout
    reports = shell.load(out).devices
    processes = [len(each.samples) for report in reports for each in report.benchmarks]
    assert len(reports) == gpus
    assert min(processes) >= LEAST_UNITS
    return seconds, max(processes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--context-ms", type=int, default=1000)
    options = parser.parse_args()
    print("| GPUs | Wall time, s | × one GPU's | Most processes |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        one = None
        for gpus in (1, 8):
            seconds, processes = cost_of(gpus, options.context_ms, Path(scratch))
            one = one or seconds
            print(f"| {gpus} | {seconds:.0f} | {seconds / one:.1f} | {processes} |", flush=True)
