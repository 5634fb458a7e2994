"""Measuring doubtful benchmarks again into the same verdict."""

import pytest

from gpuconform.errors import InputError
from gpuconform.report.model import Telemetry
from gpuconform.verdict import Policy, gate
from gpuconform.verdict.doubts import doubtful, with_second_measurement
from support.reports import benchmark, gpu, report, run, save

POLICY = Policy()
STEADY = benchmark("benchmarks.steady")
BASELINE = run(report(benchmarks=[benchmark(), STEADY]))


def measured_again(first, second):
    candidate = run(first)
    before = gate([BASELINE], candidate, POLICY)
    wanted = doubtful(candidate, before, POLICY.speed)
    reports = with_second_measurement(candidate, run(second), wanted, POLICY.speed)
    return before.decision, *wanted.values(), gate([BASELINE], run(*reports), POLICY).decision


def test_more_processes_settle_only_what_was_unclear():
    first = report(benchmarks=[benchmark(processes=1), STEADY])
    found = measured_again(first, report(benchmarks=[benchmark()]))
    assert found == ("INCONCLUSIVE", ["benchmarks.gemm"], "GO")


def test_a_lucky_second_measurement_does_not_replace_the_first():
    first = report(benchmarks=[benchmark(seconds=2e-3), STEADY])
    assert measured_again(first, report(benchmarks=[benchmark()]))[-1] != "GO"


def test_a_disturbed_measurement_is_replaced_whole():
    busy = [Telemetry(other_processes=1)]
    first = report(benchmarks=[benchmark(seconds=2e-3), STEADY], telemetry=busy)
    assert measured_again(first, BASELINE.devices[0])[1:] == (["benchmarks.gemm", STEADY.id], "GO")


def test_another_driver_is_refused():
    first = report(benchmarks=[benchmark(seconds=2e-3), STEADY])
    with pytest.raises(InputError, match="with the driver that the run had"):
        measured_again(first, report(gpu(driver_version="1.0"), benchmarks=[benchmark()]))


def test_a_slowdown_is_measured_again_and_gets_a_script(shell):
    (shell.folder / "policy.toml").write_text("[speed]\nbusy_share = 1")
    selection = ("--device", "opencl", "--only", "benchmarks", "-k", "queue_creation")
    assert shell("run", *selection, "--out", "run").returncode == 0
    faster = shell.load()
    faster.info.run_id = faster.devices[0].run_id = "faster"
    (timed,) = faster.devices[0].benchmarks
    timed.samples = [[seconds / 1e4 for seconds in own] for own in timed.samples]
    gating = ("--baseline", save(faster, shell.folder / "faster"), "--policy", "policy.toml")

    assert shell("remeasure", "run", *gating, "--out", "again").returncode == 1
    assert len(shell.load("again").devices[0].benchmarks[0].samples) > len(timed.samples)
    refused = shell("remeasure", "run", *gating, "--out", "third")
    assert (refused.returncode, shell.load("again").info.run_id in refused.stdout) == (2, True)
    assert not (shell.folder / "third").exists()
    assert "1 report, 1 script" in shell("package", "again", "--out", "package").stdout
