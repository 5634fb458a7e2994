"""The interconnect area over the stand-in, and what a gate makes of a driver that takes away."""

import os
from contextlib import suppress
from unittest.mock import Mock, patch

import pytest
from cuda.bindings.driver import CUdevice_attribute

from gpuconform.backends.cuda import nccl
from gpuconform.checks import NonconformanceError, context, evidence, sub_cases
from gpuconform.report.model import Missing, SubCase
from gpuconform.report.peers import ACCESS, PEER, link_key
from gpuconform.report.verdict import Code, Decision, Effect
from gpuconform.runner.job import Target
from gpuconform.runner.options import RunOptions
from gpuconform.verdict import Policy, gate
from gpuconform.views.content.peer_matrix import peer_matrix
from gpuconform_suite.interconnect import peers
from gpuconform_suite.interconnect import test_collectives as collectives
from gpuconform_suite.interconnect import test_links as links
from gpuconform_suite.interconnect import test_speed as speed
from support.reports import check, gpu, report
from support.reports import run as run_of
from support.verdicts import blocking, gate_checks

SECOND = "0000:1b:00.0"
RDMA = f"STANDIN_ATTRIBUTE_{int(CUdevice_attribute.CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED)}"


def run(shell, out, *arguments, **settings):
    selection = ["--device", "cuda", "--profile", "smoke", "--out", out]
    settings = {"STANDIN_SMALL_WORK": "1", "STANDIN_DEVICES": "2"} | settings
    return shell("run", *selection, *arguments, **settings)


def test_two_gpus_pass_and_what_a_driver_takes_away_is_no_go(shell):
    selection = ["--only", "interconnect,stability", "-k", "interconnect. or saved_binary"]
    old = {"STANDIN_NCCL": "1", "STANDIN_CUBIN_EDITION": "1", RDMA: "1"}
    finished = run(shell, "old", *selection, **old)
    assert finished.returncode == 0, finished.stdout
    assert {result.outcome for result in shell.results("old").values()} == {"pass"}
    link = peer_matrix(shell.load("old")).rows[0][2]
    assert link.text == "direct, atomics"
    assert "GB/s" in link.note
    assert "us" in link.note
    assert "Peer matrix" in (shell.folder / "old" / "index.html").read_text()

    new = {"STANDIN_NCCL": "1", "STANDIN_CUBIN_EDITION": "2", "STANDIN_LINKS": "none"}
    assert run(shell, "new", *selection, "--baseline", "old", **new).returncode == 1
    verdict = gate([shell.load("old")], shell.load("new"), Policy())
    subjects = " ".join(r.subject for r in verdict.reasons if r.effect is Effect.NO_GO)
    assert f"capability.peer_access.{SECOND}" in subjects
    assert "GPU_DIRECT_RDMA_SUPPORTED" in subjects
    assert "stability.saved_binary" in subjects
    assert shell.results("new")["copy[staged]"].outcome == "pass"
    assert peer_matrix(shell.load("new")).rows[0][2].text == "staged"


def outcome_of(function, cuda, *arguments):
    """Run a check as a worker would, and return what a report would hold of it."""
    gathered, ledger = evidence.begin("interconnect.any"), sub_cases.Ledger()
    sub_cases.begin(ledger)
    with suppress(pytest.skip.Exception):
        function(cuda, *arguments)
    cases = [
        SubCase(name=name, outcome="fail", message=str(e)) for name, e in ledger.failures.items()
    ]
    return check(observations=gathered.observations, details=gathered.details, sub_cases=cases)


def on_gpu(index, count):
    others = [other for other in range(count) if other != index]
    context.configure(
        RunOptions(profile="smoke"), Target(backend="cuda", index=index, peers=others)
    )
    return context.current_device()


def once(operation, **facts):
    operation()


def every_link_of_eight(driver):
    results = []
    for index in range(8):
        cuda = on_gpu(index, 8)
        checks = [(links.test_peer_matrix,), (links.test_copy, "direct"), (links.test_atomics,)]
        checks += [(speed.test_latency, once, distance) for distance in (1, 2, 3, 4)]
        results.append([outcome_of(function, cuda, *rest) for function, *rest in checks])
    with nccl.Communicator(peers.selected(cuda)) as ranks:
        assert not outcome_of(collectives.test_nccl_collectives, cuda, ranks).sub_cases
    return results


def test_eight_gpus_single_out_their_bad_links(over_standin):
    unusual = {"link_0_7": "corrupt", "link_0_1": "none", "link_2_5": "pcie"}
    results = over_standin(every_link_of_eight, devices=8, small_work=1, nccl=1, **unusual)
    names = [f"0000:{0x1A + index:02x}:00.0" for index in range(8)]
    reports = [report(gpu(index, pci_address=names[index])) for index in range(8)]
    for each, checks in zip(reports, results, strict=True):
        each.checks = checks
    shown = {
        (row, column): cell.text
        for row, cells in enumerate(peer_matrix(run_of(*reports)).rows)
        for column, cell in enumerate(cells[1:])
        if row != column and cell.text != "direct, atomics"
    }
    expected = {(0, 7): "fails", (0, 1): "staged", (2, 5): "direct"}
    assert shown == expected | {(b, a): text for (a, b), text in expected.items()}
    measured = {
        frozenset([name, result.details[PEER]])
        for name, checks in zip(names, results, strict=True)
        for result in checks[3:]
    }
    assert len(measured) == 8 * 7 // 2


def wrong_results(driver):
    cuda = on_gpu(0, 2)
    for function, *rest in [
        (links.test_kernel, "loads"),
        (links.test_kernel, "stores"),
        (links.test_atomics,),
    ]:
        assert "are wrong" in outcome_of(function, cuda, *rest).sub_cases[0].message
    for function, timer in [(speed.test_latency, once), (speed.test_bandwidth, Mock())]:
        with pytest.raises(NonconformanceError):
            function(cuda, timer, 1)
    with nccl.Communicator(peers.selected(cuda)) as ranks:
        result = outcome_of(collectives.test_nccl_collectives, cuda, ranks)
        assert "are wrong" in result.sub_cases[0].message
        with pytest.raises(NonconformanceError):
            collectives.test_nccl_bus_bandwidth(cuda, ranks, once, "all_reduce")


def test_wrong_results_of_kernels_copies_and_collectives_fail(over_standin):
    lost = {f"STANDIN_FAULT_{name}": "lost" for name in ("move_16", "draw_tickets", "chase")}
    with patch.dict(os.environ, lost):
        over_standin(wrong_results, devices=2, small_work=1, nccl="wrong")


def matrix(**offered):
    observations = {link_key(ACCESS, peer): value for peer, value in offered.items()}
    return check("interconnect.peer_matrix", observations=observations)


@pytest.mark.parametrize(
    ("now", "decision"),
    [
        ({"a": False, "b": False}, Decision.NO_GO),
        ({"a": True, "b": True}, Decision.GO),
        ({"b": False, "c": False}, Decision.GO),
    ],
    ids=["lost", "gained", "other-peers"],
)
def test_only_a_link_to_the_same_peer_can_be_lost(now, decision):
    assert gate_checks(matrix(a=True, b=False), matrix(**now)).decision is decision


def test_a_job_that_was_given_one_gpu_does_not_blame_the_driver():
    skipped = check("interconnect.peer_matrix", "skip", missing=Missing.SECOND_GPU)
    verdict = gate_checks(matrix(a=True), skipped)
    assert (verdict.decision, blocking(verdict)) == (
        Decision.INCONCLUSIVE,
        [Code.CHECK_NOW_SKIPPED],
    )
