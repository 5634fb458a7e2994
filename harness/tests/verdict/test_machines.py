"""Verdicts on lenient drivers, lost features, and a machine's errors and set-up."""

import pytest

from gpuconform.report.model import HardwareEvent, Selection, Signature, Telemetry
from gpuconform.verdict import Policy, gate, judge_run
from support.reports import benchmark, check, cpu, gpu, report, run
from support.verdicts import blocking, findings, gate_checks, gate_reports, warnings


def failure(kind, check_id="launch.refuses"):
    return check(check_id, "fail", signature=Signature(kind=kind))


LENIENT = [
    failure("accepted"),
    failure("wrong-status"),
    failure("below-minimum", "description.minimum"),
    check("launch.refuses", "crash", invalid_input=True),
]
HARMFUL = [
    failure("driver-error"),
    failure("accepted", "custom.own"),
    check("launch.refuses", "fail", invalid_input=True),
    check("launch.runs", "crash"),
]


@pytest.mark.parametrize("result", LENIENT)
def test_leniency_only_warns_on_a_first_run(result):
    alone = run(report(checks=[result]))
    verdict = judge_run(alone, Policy())
    assert (verdict.decision, warnings(verdict)) == ("GO", ["lenient"])
    assert judge_run(alone, Policy(strict=True)).decision == "NO-GO"
    assert judge_run(run(report(cpu(), [result])), Policy()).decision == "NO-GO"
    assert blocking(gate_checks(check(result.id), result)) == ["check-regressed"]
    assert gate_checks(result, result).decision == "GO"


@pytest.mark.parametrize("result", HARMFUL)
def test_harm_fails_a_first_run(result):
    assert judge_run(run(report(checks=[result])), Policy()).decision == "NO-GO"


def test_minimum_that_an_old_baseline_missed_too_has_not_worsened():
    assert gate_checks(failure("wrong-value"), failure("below-minimum")).decision == "GO"


@pytest.mark.parametrize(
    ("query", "before", "after", "subject"),
    [
        ("GPU_DIRECT_RDMA_SUPPORTED", 1, 0, "GPU_DIRECT_RDMA_SUPPORTED"),
        ("MULTICAST_SUPPORTED", 1, None, "MULTICAST_SUPPORTED"),
        ("CAN_USE_64_BIT_STREAM_MEM_OPS", 1, 0, "CAN_USE_64_BIT_STREAM_MEM_OPS"),
        ("MEMPOOL_SUPPORTED_HANDLE_TYPES", 9, 1, "MEMPOOL_SUPPORTED_HANDLE_TYPES"),
        ("MANAGED_MEMORY", 1, 0, "managed_memory"),
        ("ECC_ENABLED", 1, 0, "ecc"),
        ("ERROR_CORRECTION_SUPPORT", 1, 0, "ecc"),
        ("DEVICE_ENQUEUE_CAPABILITIES", 0x7F64 << 32, 0, None),
        ("DMA_BUF_SUPPORTED", 0, 1, None),
        ("CAN_USE_STREAM_MEM_OPS_V1", 1, 0, None),
        ("KERNEL_EXEC_TIMEOUT", 1, 0, None),
    ],
)
def test_feature_that_a_stored_query_loses_is_no_go(query, before, after, subject):
    def side(value):
        return report(gpu(queries={"WARP_SIZE": 32} | ({} if value is None else {query: value})))

    lost = [
        r.subject for r in gate_reports(side(before), side(after)).reasons if r.effect == "no-go"
    ]
    assert lost == ([f"capability.{subject}"] if subject else [])


def test_query_that_other_bindings_do_not_ask_is_no_loss():
    old = gpu(queries={"MULTICAST_SUPPORTED": 1}, toolchain={"cuda-bindings": "13"})
    new = gpu(queries={"WARP_SIZE": 32}, toolchain={"cuda-bindings": "12"})
    assert blocking(gate_reports(report(old), report(new))) == ["toolchain-changed"]


@pytest.mark.parametrize(
    ("name", "strict", "decision"),
    [
        ("cl_arm_printf", False, "GO"),
        ("cl_arm_printf", True, "NO-GO"),
        ("cl_khr_fp16", False, "NO-GO"),
    ],
)
def test_vendors_own_extension_may_go_with_a_warning(name, strict, decision):
    sides = report(gpu(capabilities=[name])), report(gpu(capabilities=[]))
    verdict = gate_reports(*sides, Policy(strict=strict))
    assert (verdict.decision, [r.code for r in findings(verdict)]) == (
        decision,
        ["capability-lost"],
    )


def test_lost_nvlink_is_no_go():
    sides = (report(gpu(machine={"active NVLinks": links})) for links in ("18", "17"))
    assert blocking(gate_reports(*sides)) == ["capability-lost"]


def test_slowdown_names_the_power_limit_and_the_link_that_changed_with_it():
    def side(seconds, watts, *generations):
        readings = [Telemetry(pcie_generation=each, pcie_width=16) for each in generations]
        device = gpu(machine={"power limit": watts, "VBIOS": watts})
        return report(device, benchmarks=[benchmark(seconds=seconds)], telemetry=readings)

    verdict = gate_reports(side(1e-3, "700 W", 1, 5), side(2e-3, "350 W", 3, 1))
    (reason,) = findings(verdict)
    assert reason.code == "slower"
    assert "power limit went from 700 W to 350 W" in reason.message
    assert "from Gen5 x16 to Gen3 x16" in reason.message
    assert "VBIOS" not in reason.message
    assert [change.kind for change in verdict.devices[0].changes] == ["machine"] * 3
    assert warnings(gate_reports(side(1e-3, "700 W"), side(1e-3, "350 W"))) == ["machine-changed"]


def test_baseline_without_the_facts_shows_no_change():
    verdict = gate_reports(report(), report(gpu(machine={"power limit": "700 W"})))
    assert (findings(verdict), verdict.devices[0].changes) == ([], [])


@pytest.mark.parametrize(
    ("kind", "number", "disruptive", "decision"),
    [
        ("xid", 31, False, "INCONCLUSIVE"),
        ("xid", 31, True, "GO"),
        ("xid", 79, True, "INCONCLUSIVE"),
        ("ecc-uncorrected", 1, False, "INCONCLUSIVE"),
        ("ecc-corrected", 9, False, "GO"),
    ],
)
def test_error_outside_the_benchmarks_counts_unless_we_caused_it(
    kind, number, disruptive, decision
):
    events = [HardwareEvent(kind=kind, number=number, check="launch.steady")]
    old, new = (
        run(report(events=logged), selection=Selection(disruptive=disruptive))
        for logged in ([], events)
    )
    assert gate([old], new, Policy()).decision == decision
