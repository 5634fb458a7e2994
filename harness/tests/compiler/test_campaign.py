"""Which failures of generated programs are worth more of a run's time."""

import re
from functools import cache, partial
from types import SimpleNamespace

import pytest

from gpuconform.checks import NonconformanceError, context, evidence
from gpuconform.report.model import Signature
from gpuconform.runner.job import Target
from gpuconform.runner.options import RunOptions
from gpuconform.runner.schedule.repeats import is_worth_repeating
from gpuconform_suite.compiler import campaign
from gpuconform_suite.compiler.batch import Batch, built_together
from gpuconform_suite.compiler.themes import Draw
from gpuconform_suite.compiler.usual import KERNELS, source_of
from gpuconform_suite.shared.random_programs.frame import Limits
from gpuconform_suite.shared.random_programs.generator import Plan
from support.reports import check, cpu


class InlinePool:
    width = 1

    def __init__(self, attempt, fault_of):
        self.attempt, self.fault_of = attempt, fault_of

    def start(self, *call):
        return cache(partial(*call))

    def start_each(self, works):
        return list(map(cache, works))


def campaign_on(device, monkeypatch, pool, driver, *rest):
    context.configure(RunOptions(), Target(backend="opencl", info=cpu(driver_version=driver)))
    record = SimpleNamespace(check_id="compiler.generated[guarded_barriers]")
    monkeypatch.setattr(evidence, "current", lambda: record)
    monkeypatch.setattr(campaign, "sub_case", lambda name, report, *given: report(*given))
    monkeypatch.setattr(campaign, "note", lambda *_: None)
    return campaign.Campaign(device, pool, *rest)


@pytest.mark.parametrize("failing", ["build", "check"])
def test_a_fault_of_a_batch_is_not_put_down_to_one_program(opencl, monkeypatch, failing):
    asked = []

    def fault_of(call, seconds=None):
        asked.append((call.func.__name__, len(call.func.__self__.plans)))
        return NonconformanceError("wrong-value", "wrong") if asked[-1] == (failing, 3) else None

    pool, draws = InlinePool(None, fault_of), [Draw("atomics", 0, n) for n in range(3)]
    run = campaign_on(opencl, monkeypatch, pool, "99.0", [], campaign.Effort(1, 2, 60)).run
    if failing == "build":
        run(draws)
        assert asked == [("build", 3), *[("check", 1)] * 3]
    else:
        with pytest.raises(NonconformanceError, match="right when built without other kernels"):
            run(draws)


def test_one_build_serves_programs_whose_helpers_have_the_same_names(opencl, monkeypatch):
    plans = [Plan(seed, "even", ("structs", "pointers", "arrays")) for seed in range(3)]
    batch, builds, build = Batch(tuple(plans), Limits(8)), [], opencl.build
    monkeypatch.setattr(opencl, "build", lambda *given: builds.append(given[1]) or build(*given))
    for index in range(3):
        batch.check(index, opencl)
    (text,) = builds
    assert text.count(b"typedef struct") == 3


@pytest.mark.parametrize("name", KERNELS)
def test_the_spellings_of_a_usual_kernel_share_no_name(name):
    sources = []
    device = SimpleNamespace(
        spec_for=lambda source, _: sources.append(source) or SimpleNamespace(), load=id
    )
    texts = {way: source_of(name, way, 32, ()).text for way in range(len(KERNELS[name].ways))}
    built_together(device, texts, "usual", ())
    defined = re.findall(
        r"(?m)^(?:#define |[A-Z_]+ \w+ )(\w+)", sources[0].text.split("WAY_0", 1)[1]
    )
    assert defined
    assert all(re.search(r"_\d$", each) for each in defined)


@pytest.mark.parametrize(
    ("driver", "status", "known", "shrunk"),
    [
        ("3.1", "wrong-value", 1, 1),
        ("3.1", "wrong-value", 0, 0),
        ("3.1", "SIGSEGV", 1, 0),
        ("99.0", "wrong-value", 0, 1),
        ("99.0", "SIGSEGV", 0, 1),
    ],
)
def test_known_issues_get_little_shrinking(opencl, monkeypatch, driver, status, known, shrunk):
    fault = NonconformanceError("wrong-value", "wrong")
    fault.signature.status = status

    def attempt(program, awaits_hang=True):
        is_straightened = "*runs" in getattr(program, "text", str)()
        return None if is_straightened else fault

    pool = InlinePool(attempt, lambda check, seconds: fault)
    leaders, effort = [], campaign.Effort(1, 2, 60, known=known)
    run = campaign_on(opencl, monkeypatch, pool, driver, leaders, effort).run
    with pytest.raises(NonconformanceError, match="shrunk to" if shrunk else "shrinks it"):
        run([Draw("guarded_barriers", 0, 0)])
    assert len(leaders) == shrunk


@pytest.mark.parametrize(
    ("status", "known_issue", "repeated"),
    [
        ("wrong-value", "known", True),
        ("SIGSEGV", None, True),
        ("SIGSEGV", "known", False),
        ("timeout", "known", False),
    ],
)
def test_a_known_loss_of_a_process_is_not_repeated(status, known_issue, repeated):
    signature = Signature(kind=campaign.KIND, status=status)
    result = check("compiler.generated[a]", "fail", signature=signature, known_issue=known_issue)
    assert is_worth_repeating(result) == repeated


@pytest.mark.parametrize(("each", "built"), [(2, 4), (11, 11)])
def test_themes_share_a_build_only_if_their_programs_are_few(opencl, monkeypatch, each, built):
    checked = []

    def fault_of(call, seconds=None):
        if call.func.__name__ == "check":
            plans = call.func.__self__.plans
            checked.append((plans[call.args[0]], len(plans)))

    company = [Draw(theme, 0, n) for theme in ("atomics", "sub_groups") for n in range(each)]
    pool, effort = InlinePool(None, fault_of), campaign.Effort(0)
    campaign_on(opencl, monkeypatch, pool, "99.0", [], effort).run(company[each:], company)
    assert checked == [(draw.plan(), built) for draw in company[each:]]
