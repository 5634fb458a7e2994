"""Which failures of generated programs are worth more of a run's time."""

from functools import cache, partial
from types import SimpleNamespace

import pytest

from gpuconform.checks import NonconformanceError, context, evidence
from gpuconform.report.model import Signature
from gpuconform.runner.job import Target
from gpuconform.runner.options import RunOptions
from gpuconform.runner.schedule.repeats import is_worth_repeating
from gpuconform_suite.compiler import campaign
from gpuconform_suite.compiler.themes import Draw
from support.reports import check, cpu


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

    pool = SimpleNamespace(width=1, start=lambda *call: cache(partial(*call)), attempt=attempt)
    context.configure(RunOptions(), Target(backend="opencl", info=cpu(driver_version=driver)))
    record = SimpleNamespace(check_id="compiler.generated[guarded_barriers]")
    monkeypatch.setattr(evidence, "current", lambda: record)
    monkeypatch.setattr(campaign, "sub_case", lambda name, report, *given: report(*given))
    leaders = []
    run = campaign.Campaign(opencl, pool, leaders, campaign.Effort(1, 2, 60, known=known)).run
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
