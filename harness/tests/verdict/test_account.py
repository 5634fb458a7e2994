"""Each way to a wrong GO that has been seen, and the property that closes the kind."""

import copy
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuconform.errors import InputError
from gpuconform.report import store
from gpuconform.report.model import (
    Environment,
    RecordedVerdict,
    Signature,
    StoredOutput,
    Telemetry,
)
from gpuconform.verdict import Policy, gate, judge_fleet, judge_health, judge_run, load_policy
from gpuconform.verdict.inherited import faults_in
from gpuconform.verdict.policy.expectation import Expectation
from support.reports import benchmark, check, cpu, gpu, report, run, save
from support.verdicts import accepting, blocking

OLD, NEW, NEWER = "570.86.15", "580.65.06", "590.44.01"
COMMAND = "custom.command[train]"


def day(number):
    return f"2026-01-{number:02}T10:00:00+00:00"


def machine(driver=OLD, checks=(), seconds=1e-3, *, device=gpu, on=None, gpus=(0,), **fields):
    devices = [device(number, driver_version=driver) for number in gpus]
    reports = [report(each, [check(), *checks], [benchmark(seconds=seconds)]) for each in devices]
    return run(*reports, started=day(on or {OLD: 1, NEW: 10, NEWER: 20}[driver]), **fields)


def amd(number, **fields):
    return gpu(number, family="amd", backend="opencl", uuid=None, **fields)


def with_loss(built, folder, loss, rtol=0.0, **fields):
    """Store a run in which a command has computed this loss."""
    output = StoredOutput(sub_case="loss, against the baseline", dtype="json", rtol=rtol)
    digest = store.save_artifact(folder, json.dumps(loss).encode())
    result = check(COMMAND, artifacts={"loss": digest}, outputs={"loss": output}, **fields)
    built.devices[0].checks.append(result)
    next(iter(built.info.expected_checks.values())).append(COMMAND)
    return store.load_run(save(built, folder))


def test_identical_runs_are_go_with_every_item_in_one_state():
    checks = [check("a.skipped", "skip"), check("a.broken", "fail")]
    verdict = gate([machine(OLD, checks)], machine(NEW, [*checks, check("a.added")]), Policy())
    account = msgspec.to_builtins(verdict.account)
    assert verdict.decision == "GO"
    assert {item: sum(row.values()) for item, row in account["totals"].items()} == {
        "check": 6,
        "benchmark": 1,
        "device": 1,
        "machine": 1,
    }
    assert account["out_of_scope"] == {"skipped": 1, "added": 1}


def test_what_no_rule_looks_at_is_inconclusive():
    candidate = machine(NEW)
    candidate.devices[0].benchmarks[0].primary = False
    candidate.devices[0].benchmarks[0].revision = 2
    baseline = machine()
    baseline.devices[0].benchmarks.append(benchmark(f"{COMMAND}.rate", command=COMMAND))
    for side in (baseline, candidate):
        side.devices[0].checks.append(check(COMMAND, revision=7))
    assert gate([baseline], candidate, Policy()).decision == "INCONCLUSIVE"


@pytest.mark.parametrize(("device", "decision"), [(gpu, "NO-GO"), (amd, "INCONCLUSIVE")])
def test_ten_times_slower_under_another_host_name(device, decision):
    slow = machine(NEW, seconds=1e-2, device=device, runner="pod-2")
    assert gate([machine(device=device)], slow, Policy()).decision == decision


def test_swapped_sides_are_refused_and_a_rollback_is_judged(tmp_path):
    good, bad = machine(), machine(NEW, [check(outcome="fail")])
    with pytest.raises(InputError, match="swapped"):
        gate([bad], good, Policy())
    with pytest.raises(InputError, match="swapped"):
        judge_fleet(save(bad, tmp_path / "after"), str(save(good, tmp_path / "before")), Policy())
    assert gate([bad], machine(on=11), Policy()).decision == "GO"
    assert gate([machine(on=11)], bad, Policy()).decision == "NO-GO"


@pytest.mark.parametrize(
    "edit", [{"revision": 2}, {"inputs": {"train.py": "b"}}, {"inputs": {}}, {"rtol": 100.0}]
)
def test_an_edited_command_is_never_go(tmp_path, edit):
    same = {"inputs": {"train.py": "a"}}
    old = with_loss(machine(), tmp_path / "old", 1, **same)
    new = with_loss(machine(NEW), tmp_path / "new", 9, **same | edit)
    verdict = gate([old], new, Policy())
    assert verdict.decision == ("NO-GO" if "rtol" in edit else "INCONCLUSIVE")
    assert any(c.kind == "input" for c in verdict.devices[0].changes) is ("rtol" not in edit)


def rejected(baseline, candidate):
    verdict = gate([baseline], candidate, Policy())
    candidate.info.verdict = RecordedVerdict(
        decision=verdict.decision,
        headline=verdict.headline,
        baselines=[baseline.info.run_id],
        faults=faults_in(verdict.reasons),
    )
    return candidate


def smaller(number, **fields):
    return gpu(number, description={"threads_per_block_limit": 512}, **fields)


def without_fp64(number, **fields):
    return gpu(number, capabilities=["fp16"], **fields)


FAULTS = {
    "wrong": {"checks": [check(outcome="fail")]},
    "crash": {"checks": [check(outcome="crash")]},
    "skipped": {"checks": [check(outcome="skip")]},
    "slow": {"seconds": 3e-3},
    "limit": {"device": smaller},
    "capability": {"device": without_fp64},
    "vanished": {"gpus": (0,)},
}


def faulty(driver, name):
    return machine(driver, **{"gpus": (0, 1)} | FAULTS[name])


@pytest.mark.parametrize("name", FAULTS)
def test_a_rejected_baseline_excuses_nothing_until_the_fault_is_gone(name):
    first = rejected(machine(gpus=(0, 1)), faulty(NEW, name))
    second = rejected(first, faulty(NEWER, name))
    assert second.info.verdict.decision == "NO-GO"
    assert set(blocking(gate([second], faulty(NEWER, name), Policy()))) == {"fault-remains"}
    assert gate([first], machine(NEWER, gpus=(0, 1)), Policy()).decision == "GO"
    if name != "vanished":
        policy = accepting(gate([first], second, Policy()))
        assert gate([first], second, policy).decision == "GO"


def test_a_timeout_in_one_baseline_excuses_no_wrong_value():
    baselines = [machine(), machine(), machine(), machine(OLD, [check(outcome="timeout")])]
    candidate = machine(NEW, [check(outcome="fail", recurrence="intermittent")])
    assert gate(baselines, candidate, Policy()).decision == "NO-GO"


def exited(said):
    return check(COMMAND, "fail", signature=Signature(kind="exit", status="1"), stderr=said)


@pytest.mark.parametrize(
    ("before", "after", "decision"),
    [
        ("ImportError: no module named torch", "an illegal memory access", "INCONCLUSIVE"),
        ("1 failed, 9 passed in 1.52s", "2 failed, 8 passed in 1.52s", "INCONCLUSIVE"),
        ("1 failed in 1.52s at 0x7f00 (pid 40213)", "1 failed in 1.7s at 0x7fa8 (pid 5120)", "GO"),
    ],
)
def test_a_failing_command_excuses_only_the_same_failure(before, after, decision):
    old, new = ([exited(said), check("custom.example[a]")] for said in (before, after))
    assert gate([machine(OLD, old)], machine(NEW, new), Policy()).decision == decision


def test_a_waiver_holds_only_to_the_bound_that_was_seen(tmp_path):
    baseline = machine()
    refused = gate([baseline], machine(NEW, seconds=1.3e-3), Policy())
    (tmp_path / "policy.toml").write_text(refused.reasons[0].waiver)
    with pytest.raises(InputError, match="placeholder"):
        load_policy(str(tmp_path / "policy.toml"))
    again = gate([baseline], machine(NEW, seconds=1.32e-3), accepting(refused))
    assert (again.decision, again.account.totals["benchmark"]["waived"]) == ("GO", 1)
    assert gate([baseline], machine(NEW, seconds=5e-3), accepting(refused)).decision == "NO-GO"


def test_machines_that_share_a_name_are_told_apart(tmp_path):
    for number in range(6):
        save(machine(gpus=(number,)), tmp_path / f"old/{number}")
    save(machine(NEW), tmp_path / "new/0")
    verdict = judge_fleet(tmp_path / "old", tmp_path / "new", Policy())
    assert "5 runners did not report" in verdict.headline
    assert verdict.account.totals["machine"]["unaccounted"] == 5
    save(machine(OLD, [check(outcome="fail")], gpus=(9,)), tmp_path / "old/wrong")
    assert judge_health([tmp_path / "old"], Policy()).headline.startswith("FAIL: 1 of 7 runners")


def test_machines_that_nothing_tells_apart_are_refused(tmp_path):
    for number in range(2):
        save(run(report(cpu()), started=day(1), finished=day(2)), tmp_path / f"{number}")
    with pytest.raises(InputError, match="--runner"):
        judge_health([tmp_path], Policy())


def test_a_run_inside_another_is_judged(tmp_path):
    save(machine(), tmp_path / "old")
    save(machine(NEW), tmp_path / "new")
    save(machine(NEW, [check(outcome="fail")]), tmp_path / "new/again")
    assert judge_fleet(tmp_path / "old", tmp_path / "new", Policy()).decision == "NO-GO"


def test_health_names_a_lost_gpu(tmp_path):
    save(machine(gpus=(0, 1, 2, 3)), tmp_path / "yesterday")
    save(machine(gpus=(0, 1, 3), on=2), tmp_path / "today")
    headline = judge_health([tmp_path], Policy()).headline
    assert headline.startswith("FAIL")
    assert "0000:03:00.0" in headline


@pytest.mark.parametrize(("odd", "decision"), [(1.004, "GO"), (9, "NO-GO")])
def test_health_names_the_runner_with_another_loss(tmp_path, odd, decision):
    for number, loss in enumerate([1, 1.001, odd, 1.002, 1.003]):
        with_loss(machine(runner=f"node{number}"), tmp_path / f"{number}", loss, rtol=0.01)
    verdict = judge_health([tmp_path], Policy())
    assert (verdict.decision, "node2" in verdict.headline) == (decision, decision == "NO-GO")


@pytest.mark.parametrize(
    "text", ['[[speed.benchmark]]\nid = "*"\nthreshold = 10', "[speed]\ngross_gpu = 15"]
)
def test_per_cent_in_place_of_a_fraction_is_refused(tmp_path, text):
    (tmp_path / "policy.toml").write_text(text)
    with pytest.raises(InputError, match=r"write 0\.1"):
        load_policy(tmp_path / "policy.toml")


def test_a_floor_for_no_device_is_refused(tmp_path):
    floor = Expectation(benchmark="benchmarks.gemm", device="NVIDIA L5", at_least="1 GFLOP/s")
    old, new = save(machine(), tmp_path / "old"), save(machine(NEW), tmp_path / "new")
    policy = Policy(expect=(floor,))
    for judge in (
        lambda: gate([store.load_run(old)], store.load_run(str(new)), policy),
        lambda: judge_fleet(old, new, policy),
        lambda: judge_health([new], policy),
    ):
        with pytest.raises(InputError, match="matches none of the devices: NVIDIA L4"):
            judge()


def test_a_run_on_a_busy_machine_says_so_at_once():
    busy = machine()
    busy.devices[0].telemetry = [Telemetry(foreign_cpu_share=0.75)]
    assert "unfit as a baseline" in judge_run(busy, Policy()).headline


def rename(baselines, candidate, draw):
    draw(st.sampled_from([*baselines, candidate])).info.runner = "another"


def change_versions(baselines, candidate, draw):
    side = draw(st.sampled_from([*baselines, candidate]))
    version = draw(st.sampled_from([OLD, NEW, NEWER]))
    for each in side.devices:
        each.device.driver_version = version


def change_software(baselines, candidate, draw):
    name = draw(st.sampled_from(["numpy", "cuda-bindings", "gpuconform"]))
    baselines[0].info.environment = Environment(libraries={name: "1"})
    candidate.info.environment = Environment(libraries={name: "2"})


def change_dates(baselines, candidate, draw):
    draw(st.sampled_from([*baselines, candidate])).info.started = day(draw(st.integers(1, 28)))


def change_serials(baselines, candidate, draw):
    for each in candidate.devices:
        each.device.uuid = draw(st.sampled_from([None, f"{each.device.position + 99:032x}"]))


def mark_known(baselines, candidate, draw):
    for result in (c for each in candidate.devices for c in each.checks if c.outcome != "pass"):
        result.known_issue = "It was always so."


def revise(baselines, candidate, draw):
    for each in draw(st.sampled_from(baselines)).devices:
        each.checks = [
            msgspec.structs.replace(c, revision=9) if c.id == "launch.covers" else c
            for c in each.checks
        ]


def add_baseline(baselines, candidate, draw):
    extra = machine(draw(st.sampled_from([OLD, NEW])), gpus=(0, 1), on=draw(st.integers(1, 28)))
    lacks = draw(st.sampled_from([None, "launch.covers", "benchmarks.gemm"]))
    for each in extra.devices:
        each.checks = [c for c in each.checks if c.id != lacks]
        each.benchmarks = [b for b in each.benchmarks if b.id != lacks]
    extra.info.expected_checks = {"cuda": [c.id for c in extra.devices[0].checks]}
    baselines.insert(draw(st.integers(0, len(baselines))), extra)


def reorder(baselines, candidate, draw):
    candidate.devices.reverse()
    candidate.info.expected_devices.reverse()
    for each in candidate.devices:
        each.checks.reverse()


CHANGES = [rename, change_versions, change_software, change_dates, change_serials, mark_known]
CHANGES += [revise, add_baseline, reorder]


def decision_of(judge):
    try:
        verdict = judge()
    except InputError:
        return "refused"
    open_items = [verdict.account.total(state) for state in ("worse", "unaccounted")]
    assert verdict.decision != "GO" or not any(open_items)
    return verdict.decision


@settings(max_examples=300)
@given(st.sampled_from(list(FAULTS)), st.lists(st.sampled_from(CHANGES), max_size=4), st.data())
def test_nothing_but_the_evidence_turns_a_no_go_into_go(tmp_path_factory, name, changes, data):
    baselines, candidate = [machine(gpus=(0, 1))], copy.deepcopy(faulty(NEW, name))
    for change in changes:
        change(baselines, candidate, data.draw)
    assert decision_of(lambda: gate(baselines, candidate, Policy())) != "GO"
    root = tmp_path_factory.mktemp("fleet")
    for number, each in enumerate(baselines):
        save(each, root / "old" / ("deeper/" * number))
    save(candidate, root / "new")
    autoscaled = data.draw(st.booleans())
    assert (
        decision_of(lambda: judge_fleet(root / "old", root / "new", Policy(), (), autoscaled))
        != "GO"
    )


@settings(max_examples=100)
@given(
    st.sampled_from(["wrong", "crash", "slow"]),
    st.lists(
        st.sampled_from([c for c in CHANGES if c not in (mark_known, add_baseline)]), max_size=4
    ),
    st.booleans(),
    st.data(),
)
def test_nothing_but_the_evidence_makes_a_machine_healthy(
    tmp_path_factory, name, changes, share_a_name, data
):
    peers = [machine(gpus=(n,), runner="node" if share_a_name else f"n{n}") for n in range(2, 8)]
    sick = copy.deepcopy(faulty(OLD, name))
    sick.info.runner = "node"
    for change in changes:
        change(peers, sick, data.draw)
    root = tmp_path_factory.mktemp("health")
    for number, each in enumerate([*peers, sick]):
        save(each, root / ("0/" * (number % 2)) / str(number))
    assert decision_of(lambda: judge_health([root], Policy())) != "GO"
