"""Checking a command's results, and recording its metrics."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gpuconform import masking
from gpuconform.checks import (
    NonconformanceError,
    baseline_artifacts,
    evidence,
    note,
    save_artifact,
    sub_case,
)
from gpuconform.checks.sub_cases import SubCaseSkippedError
from gpuconform.custom import Command
from gpuconform.custom.figures import FigureError, metric_value, result_value
from gpuconform.custom.manifest import MetricEntry, ResultEntry
from gpuconform.custom.output import Transcript
from gpuconform.custom.reported import Test
from gpuconform.report.figures import in_unit
from gpuconform.report.model import Benchmark, StoredOutput
from gpuconform.report.results import JSON, disagreement

_WORK = 1e6
"""A rate is stored as the time for this much, which no clock's resolution bears on."""


def require_agreement(expected: Any, actual: Any, result: ResultEntry, what: str) -> None:
    if found := disagreement(expected, actual, result.rtol, result.atol):
        text, signature = found
        error = NonconformanceError(signature.kind, f"{what}: {text}")
        error.expected, error.actual = str(expected)[:200], str(actual)[:200]
        error.signature = signature
        raise error


@contextmanager
def reading_a_figure() -> Iterator[None]:
    try:
        yield
    except FigureError as error:
        raise NonconformanceError("missing-figure", str(error)) from None


def judge_tests(tests: list[Test]) -> None:
    """Make each test that a command has reported a sub-case."""

    def judge(test: Test) -> None:
        if test.outcome == "skip":
            raise SubCaseSkippedError(test.message)
        if test.outcome == "fail":
            raise NonconformanceError("test-failed", f"{test.name}: {test.message}")

    for test in sorted(tests, key=lambda each: each.outcome != "fail"):
        sub_case(masking.masked(test.name, compared=True), judge, test)


def name_wrong_results(command: Command, transcript: Transcript) -> None:
    """A command that fails may have printed what it got wrong."""
    for result in (each for each in command.entry.results if each.expected is not None):
        with suppress(FigureError):
            if disagreement(
                result.expected, result_value(result, transcript), result.rtol, result.atol
            ):
                sub_case(result.name, check_result, result, transcript)


@reading_a_figure()
def check_result(result: ResultEntry, transcript: Transcript) -> None:
    value = masking.masked(result_value(result, transcript), compared=True)
    note(result.name, value if isinstance(value, int | float) else str(value)[:200])
    if result.expected is not None:
        require_agreement(
            masking.masked(result.expected, compared=True), value, result, result.name
        )
        return
    key = f"{result.name}-{hashlib.sha256(result.source.encode()).hexdigest()[:8]}"
    save_artifact(key, json.dumps(value, sort_keys=True).encode())
    evidence.current().outputs[key] = StoredOutput(
        sub_case=f"{result.name}, against the baseline",
        dtype=JSON,
        rtol=result.rtol,
        atol=result.atol,
    )


def compare_with_baselines(command: Command, transcript: Transcript) -> None:
    results = {f"{each.name}, against the baseline": each for each in command.entry.results}
    for key, output in evidence.current().outputs.items():
        result = results[output.sub_case]
        value = masking.masked(result_value(result, transcript), compared=True)
        for stored in baseline_artifacts(key, revision=command.revision):
            what = output.sub_case
            sub_case(what, require_agreement, json.loads(stored), value, result, what)


@reading_a_figure()
def record_metric(metric: MetricEntry, transcript: Transcript, **fields: Any) -> None:
    value, record = metric_value(metric, transcript), evidence.current()
    work = _WORK if metric.better == "higher" else None
    seconds = work / value if work else value / in_unit(1, metric.unit, None)
    facts: dict[str, Any] = {"work": work, "clock": metric.clock, **fields}
    record.metrics.append(
        Benchmark(
            id=f"{record.check_id}.{metric.name}",
            unit=metric.unit,
            samples=[[seconds]],
            parameters={"from": metric.source},
            **facts,
        )
    )
