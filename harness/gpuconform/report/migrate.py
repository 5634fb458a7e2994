"""Bringing what earlier releases stored into today's form. Nothing else knows of their ways."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from gpuconform.report.model import (
    MISSING_IN_WORDS,
    CheckResult,
    DeviceReport,
    Fault,
    Missing,
    RunInfo,
    StoredOutput,
)
from gpuconform.report.sub_cases import as_sub_case

_FIRST_RELEASE = "0.1.0"
_MISSING_BY_SENTENCE = {words: code for code, words in MISSING_IN_WORDS.items()} | {
    "a second selected GPU that is whole and in the default compute mode": Missing.SECOND_GPU,
}
_MANIFEST_CHECKS = ("custom.kernel[", "custom.example[")
_COMPARISON = ", against the baseline"
_VERDICT_KINDS = {"candidate": "gate", "groups": "fleet", "lags": "health"}


def is_of_first_release(info: RunInfo) -> bool:
    return info.version == _FIRST_RELEASE


def migrate_run(folder: Path, info: RunInfo, reports: list[DeviceReport]) -> None:
    if not is_of_first_release(info):
        return
    if info.verdict and info.verdict.baselines:
        with suppress(OSError, ValueError, LookupError, TypeError):  # The file is only a view.
            reasons = msgspec.json.decode((folder / "gate.json").read_bytes())["reasons"]
            faults = [reason for reason in reasons if reason["effect"] == "no-go"]
            info.verdict.faults = msgspec.convert(faults, list[Fault])
    info.environment.libraries.pop("gpuconform's timed code", None)
    for result in (result for report in reports for result in report.checks):
        result.timed |= result.area == "benchmarks"
        if result.missing:
            result.missing = _MISSING_BY_SENTENCE.get(result.missing, result.missing)
        for case in result.sub_cases:
            case.missing = _MISSING_BY_SENTENCE.get(case.missing or "", case.missing)
        if result.artifacts and not result.outputs and result.id.startswith(_MANIFEST_CHECKS):
            _describe_outputs(result)


def kind_of_verdict(stored: dict[str, Any]) -> object:
    """The first release's verdicts are known by a key that only they have."""
    return stored.get("kind") or next(
        (k for key, k in _VERDICT_KINDS.items() if key in stored), None
    )


def _describe_outputs(result: CheckResult) -> None:
    """Before there were sub-cases, only its message told a failed comparison with a baseline."""
    subject, is_comparison, _ = result.message.partition(f"{_COMPARISON}: ")
    name = subject + _COMPARISON if is_comparison else "an output" + _COMPARISON
    result.outputs = dict.fromkeys(result.artifacts, StoredOutput(sub_case=name, dtype=""))
    if is_comparison and result.outcome == "fail":
        result.sub_case, result.sub_cases = name, [as_sub_case(result, name)]
