import pytest

from gpuconform.report.model import Environment
from gpuconform.verdict import Policy, gate
from support.reports import check, cpu, gpu, report, run
from support.verdicts import blocking, findings, gate_checks, gate_reports, warnings


def listed(changes):
    return [(change.kind, change.name, change.before, change.after) for change in changes]


@pytest.mark.parametrize(
    ("part", "name", "before", "after", "codes"),
    [
        ("description", "threads_per_block_limit", 1024, 1000, ["limit-lowered"]),
        ("description", "threads_per_block_limit", 1024, 2048, []),
        ("description", "thread_dim_limit", [1024, 1024, 64], [2048, 1024, 32], ["limit-lowered"]),
        ("description", "device_memory_size", 1000, 995, []),
        ("description", "device_memory_size", 1000, 910, ["limit-lowered"]),
        ("description", "device_memory_size", 1000, 500, ["limit-lowered"]),
        ("description", "clock_rate_ghz", 2.0, 1.0, []),
        ("queries", "IMAGE2D_MAX_WIDTH", 16384, 8192, ["limit-lowered"]),
        ("queries", "MAX_CLOCK_FREQUENCY", 2000, 1000, []),
        ("queries", "SINGLE_FP_CONFIG", 0b111, 0b1110, ["capability-lost"]),
        ("queries", "SINGLE_FP_CONFIG", 0b110, 0b111, []),
    ],
)
def test_changed_figure_is_listed_and_only_a_loss_blocks(part, name, before, after, codes):
    verdict = gate_reports(*(report(gpu(**{part: {name: value}})) for value in (before, after)))
    assert blocking(verdict) == codes
    assert [change.name for change in verdict.devices[0].changes] == [name]


@pytest.mark.parametrize(
    ("after", "shown"),
    [(2**30, "2.00G to 1.00G"), (2**31 - 1, "2,147,483,648 B to 2,147,483,647 B")],
)
def test_lowered_amount_of_memory_is_given_with_its_unit(after, shown):
    sizes = ({"shared_memory_per_block": value} for value in (2**31, after))
    [reason] = findings(gate_reports(*(report(gpu(description=size)) for size in sizes)))
    assert reason.message.endswith(shown)


def test_lost_capability_is_no_go():
    verdict = gate_reports(report(), report(gpu(capabilities=["fp64", "fp8"])))
    assert [(r.effect, r.subject) for r in findings(verdict)] == [("no-go", "capability.fp16")]
    assert ("capability", "fp8", None, "present") in listed(verdict.devices[0].changes)


@pytest.mark.parametrize(("runner", "decision"), [("runner-a", "NO-GO"), ("smaller", "GO")])
def test_cores_of_a_cpu_are_a_limit_only_on_the_same_machine(runner, decision):
    old, new = (report(cpu(description={"core_count": cores})) for cores in (8, 2))
    assert gate([run(old)], run(new, runner=runner), Policy()).decision == decision


def test_changed_variables_are_listed():
    environment = Environment(variables={"CUDA_MODULE_LOADING": "EAGER"})
    verdict = gate([run(report())], run(report(), environment=environment), Policy())
    assert listed(verdict.changes) == [("variable", "CUDA_MODULE_LOADING", None, "EAGER")]


def test_policy_may_allow_another_toolchain():
    new = report(gpu(toolchain={"nvrtc": "13.0"}))
    verdict = gate_reports(report(), new, Policy(allow_toolchain_change=True))
    assert (verdict.decision, warnings(verdict)) == ("GO", ["toolchain-changed"])


@pytest.mark.parametrize(
    ("check_id", "bitwise", "decision"),
    [("numerics.sin", False, "GO"), ("numerics.sin", True, "NO-GO"), ("custom.a", False, "NO-GO")],
)
def test_other_bits_block_only_where_they_must_stay(check_id, bitwise, decision):
    old, new = (check(check_id, fingerprints={"output": digest}) for digest in "ab")
    verdict = gate_checks(old, new, Policy(bitwise_reproducible=bitwise))
    assert (verdict.decision, verdict.reasons[0].code) == (decision, "numeric-drift")


def test_the_same_bits_have_the_same_error():
    old, new = (check(error_shares={"sin": s}, fingerprints={"sin": "ab"}) for s in (0.25, 0.9))
    assert warnings(gate_checks(old, new)) == []


def test_lost_headroom_and_observations_are_warnings():
    old = check(error_shares={"sin": 0.25}, observations={"denormals": True})
    new = check(error_shares={"sin": 0.9}, observations={"denormals": False})
    verdict = gate_checks(old, new)
    assert (verdict.decision, warnings(verdict)) == ("GO", ["numeric-drift", "remark"])
    assert listed(verdict.devices[0].changes) == [
        ("observation", "launch.covers: denormals", "True", "False"),
        ("error-share", "launch.covers: sin", "25%", "90%"),
    ]
