import pytest

from gpuconform.report.model import Examples, Missing, Signature
from gpuconform.verdict import Policy, gate
from gpuconform.verdict.policy.rules import retired_checks
from support.reports import check, report, run
from support.verdicts import blocking, gate_checks, warnings

OUTCOMES = ("pass", "fail", "crash", "timeout", "skip", "error")
GO, NO, UNSURE = "GO", "NO-GO", "INCONCLUSIVE"
TABLE = {
    "pass": (GO, NO, NO, NO, NO, UNSURE),
    "fail": (GO, GO, NO, NO, UNSURE, UNSURE),
    "crash": (GO, NO, GO, NO, UNSURE, UNSURE),
    "timeout": (GO, NO, NO, GO, UNSURE, UNSURE),
    "skip": (GO, UNSURE, UNSURE, UNSURE, GO, UNSURE),
    "error": (UNSURE,) * 6,
    None: (GO, UNSURE, UNSURE, UNSURE, GO, UNSURE),
}


@pytest.mark.parametrize("new", OUTCOMES)
@pytest.mark.parametrize("old", TABLE)
def test_every_pair_of_outcomes(old, new):
    verdict = gate_checks(old and check(outcome=old), check(outcome=new))
    assert verdict.decision == TABLE[old][OUTCOMES.index(new)]


@pytest.mark.parametrize(("new", "decision"), [("pass", GO), ("fail", UNSURE), ("skip", UNSURE)])
def test_revised_check_has_no_precedent(new, decision):
    verdict = gate_checks(check(), check(outcome=new, revision=2))
    assert (verdict.decision, verdict.devices[0].revised) == (decision, ["launch.covers"])


def test_go_lists_what_was_old_fixed_added_and_retired(monkeypatch):
    monkeypatch.setitem(retired_checks(), "launch.retired", "It tested nothing.")
    old = [check("launch.old", "fail"), check("launch.mended", "crash"), check("launch.retired")]
    new = [check("launch.old", "fail"), check("launch.mended"), check("launch.added")]
    verdict = gate([run(report(checks=old))], run(report(checks=new)), Policy())
    (device,) = verdict.devices
    assert verdict.decision == GO
    assert device.already_failing == ["launch.old"]
    assert device.mended == ["launch.mended"]
    assert device.added == ["launch.added"]
    assert device.retired == ["launch.retired"]


def test_check_that_a_baseline_never_reached_is_not_new_in_the_suite():
    expected = {"cuda": ["launch.steady", "launch.covers"]}
    stopped = run(report(), complete=False, expected_checks=expected)
    verdict = gate([stopped], run(report(checks=[check()])), Policy())
    assert (blocking(verdict), verdict.devices[0].added) == (["unfinished"], [])


NOW_AND_THEN = {"recurrence": "intermittent"}


def failure(kind, worst_error=None, **fields):
    return check(outcome="fail", signature=Signature(kind=kind, worst_error=worst_error), **fields)


@pytest.mark.parametrize(
    ("old", "new", "decision"),
    [
        (failure("inaccurate", 1.5), failure("inaccurate", 1.6), GO),
        (failure("inaccurate", 1.5), failure("inaccurate", 40), NO),
        (failure("inaccurate", 40), failure("inaccurate", 1.5), GO),
        (failure("inaccurate", 1e9), failure("inaccurate", 1e30), GO),
        (failure("inaccurate", 2, **NOW_AND_THEN), failure("inaccurate", 40, **NOW_AND_THEN), GO),
        (failure("wrong-status"), failure("accepted"), NO),
        (failure("accepted"), failure("wrong-status"), GO),
        (failure("inaccurate", 2), failure("driver-error"), NO),
    ],
)
def test_worse_failure_cannot_hide_behind_an_old_one(old, new, decision):
    assert gate_checks(old, new).decision == decision


@pytest.mark.parametrize("field", [{"known_issue": "old news"}, {"recurrence": "intermittent"}])
def test_known_or_intermittent_failure_is_still_a_regression(field):
    assert blocking(gate_checks(check(), check(outcome="fail", **field))) == ["check-regressed"]


def test_memory_held_by_another_tenant_is_not_the_drivers_fault():
    verdict = gate_checks(check(), check(outcome="skip", missing=Missing.FREE_MEMORY))
    assert (verdict.decision, blocking(verdict)) == (UNSURE, ["memory-taken"])


def seen(count, trail):
    return Examples(count=count, digest=trail + str(count), trail=list(trail))


@pytest.mark.parametrize(
    ("examples", "code"),
    [
        (seen(5, "abc"), "check-regressed"),
        (seen(4, "abX"), "check-regressed"),  # The failure cut the last example's draws short.
        (None, "check-regressed"),
        (seen(5, "abX"), "examples-differ"),
        (seen(40, "abcdef"), "examples-differ"),
    ],
)
def test_failure_is_a_regression_unless_the_inputs_differed(examples, code):
    old, new = check(examples=seen(20, "abcde")), check(outcome="fail", examples=examples)
    assert blocking(gate_checks(old, new)) == [code]


def test_passing_on_other_examples_is_pointed_out():
    verdict = gate_checks(check(examples=seen(2, "ab")), check(examples=seen(2, "xy")))
    assert (verdict.decision, warnings(verdict)) == (GO, ["examples-differ"])


def test_another_seed_excuses_only_generated_inputs():
    def against_other_seed(examples):
        old = run(report(checks=[check(examples=examples)]))
        new = run(report(checks=[check(outcome="fail", examples=examples)]), seed=7)
        return gate([old], new, Policy()).decision

    assert (against_other_seed(seen(1, "a")), against_other_seed(None)) == (UNSURE, NO)


def test_failure_in_any_baseline_is_not_new():
    baselines = [run(report(checks=[check(outcome=outcome)])) for outcome in ("fail", "pass")]
    assert gate(baselines, run(report(checks=[check(outcome="fail")])), Policy()).decision == GO
