"""GO needs evidence, and NO-GO needs a fault of the driver."""

import numpy as np
import pytest

from gpuconform.report import model, store
from gpuconform.report.model import DiscoveryFailure, Environment, Selection, StoredOutput
from gpuconform.verdict import Policy, gate, judge_fleet
from gpuconform.verdict.policy.exemption import Exemption
from support.reports import benchmark, check, gpu, host, report, run, save
from support.verdicts import accepting, blocking

MANY = [f"launch.rule_{number}" for number in range(60)]
EARLIER, LATER = "2026-01-01T00:00:00+00:00", "2026-02-01T00:00:00+00:00"


def before(checks=(), benchmarks=(), device=None, **fields):
    return run(report(device or gpu(), checks, benchmarks), **{"started": EARLIER} | fields)


def after(checks=(), benchmarks=(), **fields):
    device = gpu(driver_version="580.65.06")
    return run(report(device, checks, benchmarks), **{"started": LATER} | fields)


def all_of(outcome, **fields):
    return [check(name, outcome, **fields) for name in MANY]


def waiving(**keys):
    return Policy(waivers=(Exemption(reason="agreed", **keys),))


NOT_LOADED = DiscoveryFailure(backend="cuda", driver="libcuda", message="SIGSEGV")
BROKEN_BASELINES = {
    "crashed": before(all_of("crash")),
    "busy": before(all_of("skip", missing=model.Missing.FREE_MEMORY)),
    "died": run(report(checks=all_of("pass")[:3], died="it hung"), started=EARLIER),
    "did not load": run(report(host()), discovery_failures=[NOT_LOADED], started=EARLIER),
}


@pytest.mark.parametrize(("outcome", "decision"), [("pass", "INCONCLUSIVE"), ("crash", "NO-GO")])
@pytest.mark.parametrize("name", BROKEN_BASELINES)
def test_a_broken_baseline_is_no_evidence(name, outcome, decision):
    baseline, candidate = BROKEN_BASELINES[name], after([*all_of("pass"), check(MANY[9], outcome)])
    candidate.devices += [each for each in baseline.devices if each.device.backend == "host"]
    assert gate([baseline], candidate, Policy()).decision == decision


def test_the_candidate_is_never_its_own_baseline():
    candidate = after([check(outcome="fail")])
    assert blocking(gate([candidate], candidate, Policy()))[0] == "no-baseline"
    assert gate([before([check()]), candidate], candidate, Policy()).decision == "NO-GO"


@pytest.mark.parametrize("driver", ["580.65.06", "575.1"], ids=["this driver", "another"])
def test_a_rejected_attempt_does_not_displace_the_baseline(driver):
    rejected = model.RecordedVerdict(decision="NO-GO", headline="", baselines=["run-0"])
    attempt = before([check(outcome="fail")], device=gpu(driver_version=driver), verdict=rejected)
    attempt.info.started = "2026-01-20T00:00:00+00:00"
    verdict = gate([before([check()]), attempt], after([check(outcome="fail")]), Policy())
    assert blocking(verdict) == ["check-regressed"]


def test_a_fleet_whose_baselines_hold_the_candidates_keeps_the_real_ones(tmp_path):
    save(before([check()]), tmp_path / "old")
    save(after([check(outcome="fail")]), tmp_path / "new" / "a")
    verdict = judge_fleet(tmp_path, tmp_path / "new", Policy())
    assert verdict.decision == "NO-GO"
    assert "launch.covers passed, and now fails" in verdict.headline
    assert judge_fleet(tmp_path / "new", tmp_path / "new", Policy()).decision == "INCONCLUSIVE"


@pytest.mark.parametrize("lost", [["custom.kernel[saxpy-cuda]"], MANY[5:]], ids=["one", "most"])
def test_checks_that_are_gone_are_inconclusive(lost):
    baseline = before([*all_of("pass"), *map(check, lost)])
    candidate = after([check(name) for name in MANY if name not in lost])
    assert blocking(gate([baseline], candidate, Policy())) == ["check-dropped"]
    assert gate([baseline], candidate, waiving(check="*")).decision == "INCONCLUSIVE"
    assert gate([baseline], candidate, waiving(check="*", outcome="missing")).decision == "GO"


def test_a_baseline_with_few_checks_is_inconclusive():
    assert blocking(gate([before()], after(all_of("pass")), Policy())) == ["no-baseline"]


def test_new_areas_are_no_change_of_selection():
    grown = [*model.AREAS, "ray_tracing"]
    new_checks = [check(f"ray_tracing.rule_{number}") for number in range(60)]
    assert gate([before()], after(new_checks, suite_areas=grown), Policy()).decision == "GO"
    narrowed = after(selection=Selection(areas=["launch"]), suite_areas=grown)
    assert blocking(gate([before()], narrowed, Policy())) == ["settings-differ"]


@pytest.mark.parametrize(("recurrence", "decision"), [("steady", "NO-GO"), ("intermittent", "GO")])
def test_an_intermittent_failure_excuses_no_steady_one(recurrence, decision):
    baseline = before([check(outcome="fail", recurrence="intermittent")])
    candidate = after([check(outcome="fail", recurrence=recurrence)])
    assert gate([baseline], candidate, Policy()).decision == decision


def with_output(build, folder, value, drifted=False):
    """A run whose kernel stored an output, which may differ from its own baseline's."""
    name, case = "custom.kernel[k-cuda]", "argument 0, against the baseline"
    digest = store.save_artifact(folder, np.full(4, value, np.float32).tobytes())
    outputs = {"0": StoredOutput(sub_case=case, dtype="float32", rtol=1e-3)}
    cases = [model.SubCase(name=case, outcome="fail", message="drifted")] * drifted
    stored = {"artifacts": {"0": digest}, "outputs": outputs, "sub_cases": cases}
    result = check(name, "fail" if drifted else "pass", **stored)
    return store.load_run(save(build([result, check("custom.other")]), folder))


@pytest.mark.parametrize("drifted", [False, True], ids=["clean", "after an accepted drift"])
@pytest.mark.parametrize(("value", "decision"), [(2.001, "GO"), (2.1, "NO-GO"), (np.nan, "NO-GO")])
def test_outputs_are_compared_with_this_baselines(tmp_path, drifted, value, decision):
    baseline = with_output(before, tmp_path / "old", 2.0, drifted)
    candidate = with_output(after, tmp_path / "new", value, drifted)
    assert gate([baseline], candidate, Policy()).decision == decision


def test_an_output_that_is_lost_is_inconclusive(tmp_path):
    baseline, candidate = with_output(before, tmp_path / "a", 1), with_output(after, tmp_path, 2)
    next((tmp_path / "a" / "artifacts").iterdir()).unlink()
    assert blocking(gate([baseline], candidate, Policy())) == ["output-not-compared"]


def test_an_upgrade_that_did_not_happen_is_pointed_out():
    assert [r.code for r in gate([before()], before(), Policy()).reasons] == ["driver-unchanged"]


@pytest.mark.parametrize(("expected", "status"), [("580", 0), ("580.6", 1), ("570", 1)])
def test_the_driver_can_be_expected_everywhere(shell, expected, status):
    old, new = save(before(), shell.folder / "old"), save(after(), shell.folder / "new")
    (shell.folder / "policy.toml").write_text(f'expect_driver = "{expected}"')
    assert shell("gate", old, new, "--expect-driver", expected).returncode == status
    assert shell("fleet", old, new, "--expect-driver", expected).returncode == status
    assert shell("gate", old, new, "--policy", "policy.toml").returncode == status


def test_samples_of_zero_hide_no_slowdown():
    slower = benchmark(seconds=3e-3)
    slower.samples = [[0.0, *samples] for samples in slower.samples]
    assert blocking(gate([before([], [benchmark()])], after([], [slower]), Policy())) == ["slower"]


def test_a_speed_waiver_does_not_cover_a_crash():
    candidate = after([check("benchmarks.gemm", "crash"), check("benchmarks.other")])
    verdict = gate([before([], [benchmark()])], candidate, waiving(check="benchmarks.gemm"))
    assert blocking(verdict) == ["check-regressed"]


@pytest.mark.parametrize(("left", "effect"), [(0.91, "no-go"), (0.995, "warning")])
def test_lost_memory_always_has_a_reason(left, effect):
    candidate = after()
    candidate.devices[0].device.description["device_memory_size"] = int(left * (24 << 30))
    (reason,) = gate([before()], candidate, Policy()).reasons
    assert (reason.subject, reason.effect) == ("limit.device_memory_size", effect)


@pytest.mark.parametrize(("clock", "decision"), [("host", "INCONCLUSIVE"), ("device", "NO-GO")])
def test_new_software_may_explain_a_slowdown_on_the_hosts_clock(clock, decision):
    old, new = (Environment(libraries={"numpy": version}) for version in ("2.1", "2.4"))
    baseline = before([], [benchmark(clock=clock)], environment=old)
    candidate = after([], [benchmark(seconds=2e-3, clock=clock)], environment=new)
    verdict = gate([baseline], candidate, Policy())
    assert verdict.decision == decision
    assert any("numpy 2.1 → 2.4" in reason.message for reason in verdict.reasons)


@pytest.mark.parametrize(("clock", "decision"), [("host", "GO"), ("device", "NO-GO")])
def test_the_allowance_for_drift_follows_the_clock(clock, decision):
    sides = (
        before([], [benchmark(clock=clock)]),
        after([], [benchmark(seconds=1.12e-3, clock=clock)]),
    )
    assert gate([sides[0]], sides[1], Policy()).decision == decision


@pytest.mark.parametrize(("spread", "is_no_go"), [(0.001, True), (0.1, False)])
def test_several_baselines_give_the_drift(spread, is_no_go):
    levels = [1e-3 * (1 + spread * step) for step in (-1.5, -1, -0.5, 0, 0.5, 1, 1.5)]
    baselines = [before([], [benchmark(seconds=level, clock="host")]) for level in levels]
    verdict = gate(baselines, after([], [benchmark(seconds=1.12e-3, clock="host")]), Policy())
    assert (verdict.decision == "NO-GO") is is_no_go


@pytest.mark.parametrize(
    "candidate",
    [after([check(outcome="crash")], [benchmark()]), after([check()], [benchmark(seconds=1)])],
)
def test_a_no_go_leads_with_its_reason_and_offers_the_waiver_that_makes_it_go(candidate):
    baseline = before([check()], [benchmark()])
    refused = gate([baseline], candidate, Policy())
    assert refused.headline.startswith(
        f"NO-GO: nvidia 570.86.15 → 580.65.06: {refused.reasons[0].subject} "
    )
    waived = gate([baseline], candidate, accepting(refused))
    assert waived.headline == "GO: nvidia 570.86.15 → 580.65.06; 1 finding waived"
    assert "the standard profile leaves out" in waived.left_out
    assert waived.policy["waiver"][0]["check"] == refused.reasons[0].subject
    assert waived.policy_sha256 != refused.policy_sha256
