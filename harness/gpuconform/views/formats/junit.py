"""JUnit XML. The verdict is a case too, so that a run with no results never looks green."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gpuconform.areas import reading
from gpuconform.report.model import CheckResult
from gpuconform.report.states import ERROR, FAILED, KNOWN, MISSING, SKIPPED, results_of, state_of
from gpuconform.report.store import Run
from gpuconform.report.text import clipped, one_line, printable
from gpuconform.report.verdict import Code, Decision, Effect, Reason, Verdict
from gpuconform.views.content.document import Finding
from gpuconform.views.content.findings import evidence, replay_command
from gpuconform.views.content.outcomes import area_of

_DECISION_TAGS = {Decision.NO_GO: "failure", Decision.INCONCLUSIVE: "error"}
_EFFECT_TAGS = {Effect.NO_GO: "failure", Effect.INCONCLUSIVE: "error"}
_STATE_TAGS = {
    FAILED: "failure",
    ERROR: "error",
    MISSING: "error",
    KNOWN: "skipped",
    SKIPPED: "skipped",
}
_COUNTERS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_LONGEST_MESSAGE = 500
_LONGEST_BODY = 8000


def run_junit(run: Run, verdict: Verdict, gate: Verdict | None = None) -> bytes:
    """Write a suite for each device, with a case for each check."""
    overall = (
        _verdict_case(gate, "The gate's reasons: gate.html") if gate else _verdict_case(verdict)
    )
    suites = {"verdict": [overall]}
    for report in run.devices:
        results = results_of(run, report).items()
        own = [reason for reason in verdict.reasons if reason.device == report.device.id]
        warned = {reason.subject for reason in own if reason.code is Code.LENIENT}
        suites[report.device.id] = [
            _check_case(run, report.device.id, name, result, name in warned)
            for name, result in results
        ]
    return _serialise(suites)


def verdict_junit(verdict: Verdict, found: list[Finding], parts: dict[str, Decision]) -> bytes:
    """Write a case for each device or group in ``parts``, and for each reason against GO."""
    decisions = [
        _case("verdict", name, _DECISION_TAGS.get(decision), decision)
        for name, decision in parts.items()
    ]
    reasons = [_reason_case(finding) for finding in found if finding.reason.effect in _EFFECT_TAGS]
    return _serialise({"verdict": [_verdict_case(verdict), *decisions], "reasons": reasons})


def _verdict_case(verdict: Verdict, *lead: str) -> Element:
    lines = [_located(reason) for reason in verdict.reasons if reason.effect in _EFFECT_TAGS]
    tag = _DECISION_TAGS.get(verdict.decision)
    return _case("verdict", "overall", tag, verdict.headline, [*lead, *lines])


def _reason_case(finding: Finding) -> Element:
    reason = finding.reason
    name = ": ".join(filter(None, [finding.where, reason.subject or reason.message]))
    lines = _labelled(
        finding.facts | {"Replay": finding.command or "", "Waiver": reason.waiver or ""}
    )
    lines += map(_located, finding.similar)
    return _case(reason.code, name, _EFFECT_TAGS[reason.effect], reason.message, lines)


def _check_case(
    run: Run, device_id: str, check_id: str, result: CheckResult | None, warned: bool
) -> Element:
    group, state = f"{device_id}.{area_of(check_id, result)}", state_of(result)
    if result is None:
        return _case(group, check_id, _STATE_TAGS[state], "no result")
    message, facts = result.message, {}
    if state is KNOWN:
        message = f"known issue: {result.known_issue}: {message}"
    if state in (FAILED, KNOWN, ERROR):
        replay = replay_command(
            run.folder, check_id, device_id, disruptive=run.info.selection.disruptive
        )
        facts = evidence(result) | {"Replay": replay, "Log": result.stderr}
    tag = "skipped" if warned else _STATE_TAGS.get(state)
    case = _case(group, check_id, tag, message, _labelled(facts))
    case.set("time", f"{result.seconds:.3f}")
    if result.area in reading("custom") and result.details:
        properties = Element("properties")
        case.insert(0, properties)
        for name, value in result.details.items():
            SubElement(properties, "property", name=one_line(name), value=one_line(str(value)))
    return case


def _located(reason: Reason) -> str:
    return f"{reason.device}: {reason.message}" if reason.device else reason.message


def _labelled(facts: dict[str, str]) -> list[str]:
    return [f"{label}: {text}" for label, text in facts.items() if text]


def _case(
    group: str, name: str, tag: str | None, message: str, lines: Iterable[str] = ()
) -> Element:
    case = Element("testcase", classname=one_line(group), name=one_line(name))
    if tag:
        outcome = SubElement(case, tag, message=one_line(clipped(message, _LONGEST_MESSAGE)))
        outcome.text = printable(clipped("\n".join([message, *lines]), _LONGEST_BODY))
    return case


def _serialise(suites: dict[str, list[Element]]) -> bytes:
    root = Element("testsuites", name="gpuconform")
    for name, cases in suites.items():
        suite = SubElement(root, "testsuite", name=one_line(name))
        suite.extend(cases)
    for element in [root, *root]:
        element.set("tests", str(len(element.findall(".//testcase"))))
        for counter, tag in _COUNTERS.items():
            element.set(counter, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))
