"""An old failure hides no new one, and a known issue covers only what it names."""

import pytest

from gpuconform.report.model import Missing, Signature
from gpuconform.verdict import Policy, known_issue_for, load_policy
from gpuconform.verdict.policy.exemption import Exemption
from gpuconform.verdict.policy.rules import PolicyError, known_issues
from support.reports import check, cpu, gpu, report, with_sub_cases
from support.verdicts import blocking, gate_checks, gate_reports

OLD = with_sub_cases(a=0, b=20, c=0)


@pytest.mark.parametrize(
    ("new", "codes"),
    [
        (OLD, []),
        (with_sub_cases(a=0, b=30, c=0), []),
        (with_sub_cases(a=0, b=0, c=0), []),
        (with_sub_cases(a=0, b=20, c=1), ["check-regressed"]),
        (with_sub_cases(a=20, b=0, c=0), ["check-regressed"]),
        (with_sub_cases(a=0, b=900, c=0), ["check-worsened"]),
        (with_sub_cases(a=0, b=None, c=0), ["check-worsened"]),
        (with_sub_cases(a=0, b=20), ["check-missing"]),
    ],
)
def test_each_sub_case_is_judged(new, codes):
    others = [check("numerics.other")]
    assert blocking(gate_reports(*(report(checks=[r, *others]) for r in (OLD, new)))) == codes


def test_a_baseline_without_sub_cases_is_judged_by_the_first_failure():
    old = check("launch.covers", "fail")
    assert gate_checks(old, with_sub_cases("launch.covers", a=900, b=900)).decision == "GO"
    assert gate_checks(old, with_sub_cases("launch.covers", a=None)).decision == "NO-GO"


@pytest.mark.parametrize(
    ("result", "known"),
    [
        (OLD, "agreed"),
        (with_sub_cases(b=20, c=1), None),
        (with_sub_cases(b=200), None),
    ],
)
def test_an_exemption_covers_only_its_sub_cases_and_share(result, known):
    entry = Exemption(check="numerics.*", sub_case="b", wrong_share=0.05, reason="agreed")
    assert known_issue_for(result, gpu(), Policy(waivers=(entry,))) == known


@pytest.mark.parametrize(("old_driver", "decision"), [("3.1", "GO"), ("2.0", "INCONCLUSIVE")])
def test_a_new_check_that_fails_as_known_of_both_drivers_is_a_note(old_driver, decision):
    name = "arguments.wrong_size_is_refused[12_bytes_for_float3]"
    known = [check(name, "fail", signature=Signature(kind="accepted")), check("arguments.other")]
    old, new = report(cpu(driver_version=old_driver)), report(cpu(driver_version="5.0"), known)
    assert gate_reports(old, new).decision == decision


def test_no_known_issue_keeps_a_check_from_running():
    assert [issue.label for issue in known_issues() if issue.skip] == []


@pytest.mark.parametrize(("old_driver", "decision"), [("2026.22", "GO"), ("2025.20", "NO-GO")])
def test_a_hang_that_the_baseline_skipped_is_known_only_on_its_driver(old_driver, decision):
    name = "integers.unary_operators_on_three_lanes"
    old, new = (
        cpu(id="opencl-intel-cpu0", family="intel", driver_version=driver)
        for driver in (old_driver, "2026.22")
    )
    before = check(name, "skip", missing=Missing.QUIRK) if old == new else check(name)
    hung = check(name, "timeout", signature=Signature(kind="timeout"))
    other = check("integers.other")
    verdict = gate_reports(report(old, [before, other]), report(new, [hung, other]))
    assert verdict.decision == decision


@pytest.mark.parametrize(
    ("keys", "named"), [('skip = true\nkind = "signal"', "skip"), ('backend = "cdua"', "cdua")]
)
def test_an_entry_that_cannot_apply_is_refused(tmp_path, keys, named):
    (tmp_path / "policy.toml").write_text(f'[[waiver]]\ncheck = "a"\nreason = "b"\n{keys}')
    with pytest.raises(PolicyError, match=named):
        load_policy(tmp_path / "policy.toml")
