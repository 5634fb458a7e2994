"""A user's tests that the baseline has and the candidate lacks, where the candidate shows why."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from gpuconform import areas
from gpuconform.report.model import CheckResult
from gpuconform.report.results import PYTEST_NODE, WHOLE_SUITE
from gpuconform.verdict.matching import Match


def moved_to_a_device(match: Match, gone: Collection[str]) -> set[str]:
    """Return the host's tests that now run only on the other devices, and are judged there."""
    expected = match.run.info.expected_checks
    if match.device.backend != "host":
        return set()
    own = {name for name in gone if name.partition(".")[0] in areas.reading("custom")}
    return {name for name in own if any(name in listed for listed in expected.values())}


def lost_at_import(match: Match) -> Iterator[CheckResult]:
    """Give each test of the baseline the outcome of its file, if that now skips or fails whole."""
    if not match.baselines:
        return
    present = {result.id for result in match.report.checks}
    wholes = [r for r in match.report.checks if r.id.endswith("]") and ".import[" in r.id]
    for whole in wholes:
        place = whole.details.get(PYTEST_NODE)
        for old in match.latest.report.checks:
            node = str(old.details.get(PYTEST_NODE, ""))
            is_inside = node.startswith((f"{place}::", f"{place}/"))
            is_inside |= bool(node) and whole.id == WHOLE_SUITE
            if is_inside and old.id not in present:
                present.add(old.id)
                yield replace(whole, id=old.id, revision=old.revision)
