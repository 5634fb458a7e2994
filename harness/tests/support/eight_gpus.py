"""Times a run of sleeping work on one stand-in GPU and on eight: ``python -m support.eight_gpus``.

The links' latency is timed too. The driver makes contexts one after another, for all its GPUs.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpuconform.speed.model import LEAST_UNITS
from support import cuda_standin
from support.commands import Shell

ON_AN_H100 = 275
"""The seconds in which an H100 with 16 cores ran 1,006 checks of the standard profile."""
WORK = """
    from gpuconform.backends.cuda.libcuda import delay

    def test_checks(device):
        time.sleep({check_seconds})

    @primary()
    @pytest.mark.parametrize("number", range(18))
    def test_kernel(device, measure, number):
        measure(lambda: delay(int(device.stream), 10_000), unit="ms", parameters={{}})

    @primary()
    @pytest.mark.parametrize("number", range(12))
    def test_overhead(device, measure, number):
        measure(lambda: time.sleep(0.001), unit="ms", clock="host", parameters={{}})
"""
# The stand-in's clock is the host's, which would make the number of processes a matter of luck.
ON_A_CALM_MACHINE = f"""
from gpuconform import cli, verdict
from gpuconform.runner.schedule import loop
verdict.disturbed = verdict.suspects = lambda *_: {{}}
loop.ROUNDS["standard"] = {LEAST_UNITS}
cli.main()
"""


def seconds_for(gpus, check_seconds, context_ms, folder):
    shell, out = Shell(folder), f"run-{gpus}"
    variables = cuda_standin.environment(folder, devices=gpus, context_ms=context_ms)
    variables |= shell.variables | {"GPUCONFORM_WORKERS": "16"}
    arguments = shell.own_checks(WORK.format(check_seconds=check_seconds), device="cuda", out=out)
    arguments += ["--only", "interconnect", "-k", "test_own.py or interconnect.latency"]
    arguments += ["--timeout", str(check_seconds + 120)]
    command = [sys.executable, "-c", ON_A_CALM_MACHINE, *arguments, "--profile", "standard"]
    started = time.monotonic()
    subprocess.run(command, cwd=folder, env=variables, stdout=sys.stderr, check=True)
    seconds = time.monotonic() - started
    reports = shell.load(out).devices
    assert len(reports) == gpus
    assert {len(each.samples) for report in reports for each in report.benchmarks} == {LEAST_UNITS}
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--context-ms", type=int, default=1000)
    parser.add_argument(
        "--check-seconds", type=float, nargs="+", default=[0, ON_AN_H100], help="on each GPU"
    )
    options = parser.parse_args()
    print("| Checks, s | One GPU, s | Eight, s | Ratio |\n|---|---|---|---|")
    for checks in options.check_seconds:
        with tempfile.TemporaryDirectory() as scratch:
            one, eight = (seconds_for(n, checks, options.context_ms, Path(scratch)) for n in (1, 8))
        print(f"| {checks:.0f} | {one:.0f} | {eight:.0f} | {eight / one:.1f} |", flush=True)
