"""The policy's ``[[expect]]`` tables."""

import pytest

from gpuconform.errors import InputError
from gpuconform.report.model import Selection, Telemetry
from gpuconform.verdict import gate, judge_run, load_policy
from support.reports import benchmark, check, gpu, host, report, run
from support.verdicts import blocking, warnings

FP32, LATENCY = "benchmarks.arithmetic[fp32]", "benchmarks.launch_latency"
MEASURED = [
    benchmark(FP32, 1e-3, work=50.0, noise=0),
    benchmark(LATENCY, 6e-6, unit="us", work=None, noise=0),
    benchmark("benchmarks.bandwidth_read", 1e-3, unit="GB/s", work=2.0, noise=0),
]


@pytest.fixture
def floor(tmp_path):
    def load(name=FP32, **keys):
        lines = [f'{key} = "{value}"' for key, value in {"benchmark": name, **keys}.items()]
        (tmp_path / "policy.toml").write_text("\n".join(["[[expect]]", *lines]), "utf-8")
        return load_policy(tmp_path / "policy.toml")

    return load


def measured(device=None, checks=(), telemetry=(), **fields):
    return run(report(device, checks, MEASURED, telemetry=list(telemetry)), **fields)


@pytest.mark.parametrize(
    ("name", "key", "met", "missed"),
    [
        (FP32, "at_least", "45 TFLOP/s", "51 TFLOP/s"),
        (FP32, "at_least", "49,000 GFLOP/s", "5.1e4GFLOPS"),
        (FP32, "at_least", "49 TFlops", "0.051 PFLOPs/s"),
        (LATENCY, "at_most", "8 us", "5.9 µs"),
        (LATENCY, "at_most", ".007 ms", "5900 ns"),
        ("benchmarks.*", "at_least", "1.9 TB/s", "1900 GiB/s"),
    ],
)
def test_a_floor_holds_in_any_spelling_of_its_unit(floor, name, key, met, missed):
    assert judge_run(measured(), floor(name, **{key: met})).decision == "GO"
    verdict = judge_run(measured(), floor(name, **{key: missed}))
    assert (verdict.decision, blocking(verdict)) == ("NO-GO", ["floor-missed"])
    assert "1 missed a floor" in verdict.headline


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"at_least": "1 s", "at_most": "2 s"},
        {"at_least": "45"},
        {"at_least": "45 bananas"},
        {"at_least": "1,5 TFLOP/s"},
        {"at_least": "-1 GB/s"},
        {"at_least": "0 GB/s"},
        {"at_least": "1e999 GB/s"},
        {"at_leats": "1 GB/s"},
    ],
    ids=str,
)
def test_a_floor_that_cannot_be_read_is_refused(floor, keys):
    with pytest.raises(InputError, match=r"policy\.toml.*expect\[0\]"):
        floor(**keys)


def test_a_machine_that_is_slow_on_both_sides_is_no_go(floor):
    verdict = gate([measured()], measured(), floor(at_least="150 TFLOP/s"))
    assert (verdict.decision, verdict.devices[0].decision) == ("NO-GO", "NO-GO")
    assert "measured 50 TFLOP/s, where at least 150 TFLOP/s is expected" in verdict.headline


@pytest.mark.parametrize(
    ("name", "bound", "checks", "cause"),
    [
        ("benchmarks.typo", "1 GB/s", [], "no such benchmark"),
        (FP32, "1 GB/s", [], "measured in GFLOP/s"),
        (FP32, "1 GFLOP/s", [check(FP32, "skip")], "no figure"),
    ],
)
def test_a_floor_that_was_not_judged_is_not_met(floor, name, bound, checks, cause):
    verdict = judge_run(measured(checks=checks), floor(name, at_least=bound))
    assert blocking(verdict) == ["floor-not-judged"]
    assert cause in verdict.reasons[0].message


@pytest.mark.parametrize(
    ("keys", "built"),
    [
        ({"device": "NVIDIA H100*"}, measured()),
        ({"profile": "full"}, measured()),
        ({"backend": "opencl"}, measured()),
        ({}, measured(gpu(partition="1g.10gb"))),
        ({}, run(report(), selection=Selection(areas=["launch"]))),
    ],
)
def test_a_floor_for_something_else_only_warns(floor, keys, built):
    verdict = judge_run(built, floor(at_least="1 PFLOP/s", **keys))
    assert (verdict.decision, warnings(verdict)) == ("GO", ["floor-not-judged"])


def test_the_host_beside_a_gpu_is_held_only_to_a_floor_that_names_it(floor):
    built = measured()
    built.devices.append(report(host(), benchmarks=[benchmark(FP32, 1.0)]))
    assert judge_run(built, floor(at_least="45 TFLOP/s")).decision == "GO"
    assert judge_run(built, floor(at_least="45 TFLOP/s", device="host")).decision == "NO-GO"


@pytest.mark.parametrize(
    ("reading", "decision"),
    [(Telemetry(other_processes=1), "INCONCLUSIVE"), (Telemetry(throttling=["thermal"]), "NO-GO")],
)
def test_other_work_excuses_a_missed_floor_and_heat_does_not(floor, reading, decision):
    verdict = judge_run(measured(telemetry=[reading]), floor(at_least="1 PFLOP/s"))
    assert verdict.decision == decision
