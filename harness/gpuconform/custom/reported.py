"""The tests that a command reports one by one: in JUnit files, or as a known tool prints them."""

import glob
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from gpuconform.custom.figures import FigureError


class Test(NamedTuple):
    name: str
    outcome: Literal["pass", "fail", "skip"]
    message: str = ""


class JUnitFiles:
    """Made before the command runs, so that what an earlier run left is not taken for its own."""

    def __init__(self, folder: Path, pattern: str) -> None:
        self._folder, self._pattern = folder, pattern
        self._earlier = self._found()

    def _found(self) -> set[tuple[Path, int]]:
        names = glob.glob(self._pattern.replace("[", "[[]"), root_dir=self._folder)  # noqa: PTH207
        return {(self._folder / name, (self._folder / name).stat().st_mtime_ns) for name in names}

    def tests(self) -> Iterator[Test]:
        if not (written := sorted(self._found() - self._earlier)):
            raise FigureError(f"the command did not write {self._pattern}")
        for path, _ in written:
            try:
                yield from map(_test_case, ElementTree.parse(path).iterfind(".//{*}testcase"))
            except (OSError, LookupError, ValueError, ElementTree.ParseError) as error:
                raise FigureError(f"{path.name} is not a JUnit file: {error}") from None


def _test_case(case: ElementTree.Element) -> Test:
    name = "::".join(dict.fromkeys(filter(None, [case.get("classname"), case.get("name", "?")])))
    for tag in ("failure", "error", "skipped"):
        if (found := case.find(f"{{*}}{tag}")) is not None:
            message = (found.get("message") or found.text or tag).strip()[:500]
            return Test(name, "skip" if tag == "skipped" else "fail", message)
    is_disabled = case.get("status") in ("notrun", "disabled")  # GoogleTest's and CTest's words.
    return Test(name, "skip", "it is disabled") if is_disabled else Test(name, "pass")


_SECTION = re.compile(r"[+|]-+ +(\w[\w ]*?) +-+\+")
_ROW = re.compile(r"\|([^|]*)\|(.*)\|")
_STATUS = re.compile(r"(?:GPU ?\d+: *)?(Pass|Fail|Warn|Skip|Not Run)\b(?: *- .*)?")
_DETAIL = re.compile(r"(Error|Warning|Info)\b")


def dcgmi_diag(text: str) -> Iterator[Test]:
    """A test has a row, and more without a name where its GPUs fared differently."""
    cells: dict[tuple[str, str], list[str]] = defaultdict(list)
    section = name = ""
    for line in map(str.strip, text.splitlines()):
        if title := _SECTION.match(line):
            section, name = title[1], ""
        elif (row := _ROW.fullmatch(line)) and section not in ("", "Metadata"):
            label = row[1].strip()
            name = label if label and not _DETAIL.match(label) else name
            cells[section, name].append(row[2].strip())
    tests = {place: _dcgm_test(place[1], own) for place, own in cells.items() if place[1]}
    if not tests:
        raise FigureError("dcgmi printed no table of tests")
    yield from tests.values()
    # The deployment tests look only at software and settings.
    if not any(s != "Deployment" and test.outcome != "skip" for (s, _), test in tests.items()):
        yield Test("the GPUs' own tests", "fail", "DCGM ran none of them")


def _dcgm_test(name: str, cells: list[str]) -> Test:
    statuses = {found[1] for cell in cells if (found := _STATUS.fullmatch(cell))}
    if statuses == {"Pass"}:
        return Test(name, "pass")
    is_skipped = bool(statuses) and statuses <= {"Skip", "Not Run"}
    return Test(name, "skip" if is_skipped else "fail", "; ".join(cells)[:500])


_PROGRESS = re.compile(r"([\d.]+)% +proc'd: (.*?)errors:")
_COUNT = re.compile(r"(-?\d+)(K?) \(")
_LAST_SHARE = 0.6
"""Every GPU must have made progress since this share of the time. A pass takes some seconds."""


def gpu_burn(text: str) -> Iterator[Test]:
    """It calls a GPU OK that found no error, even if its worker died or hung at the start."""
    progress = [
        (float(percent) / 100, [int(n) * (1000 if k else 1) for n, k in _COUNT.findall(counts)])
        for percent, counts in _PROGRESS.findall(text)
    ]
    verdicts = re.findall(r"^\s+GPU (\d+): (OK|FAULTY)", text, re.MULTILINE)
    if not (verdicts and progress):
        raise FigureError("gpu-burn printed no progress, or no verdict on any GPU")
    for at, (number, verdict) in enumerate(verdicts):
        done = [(share, counts[at]) for share, counts in progress if at < len(counts)] or [(0, 0)]
        earlier = max((count for share, count in done if share <= _LAST_SHARE), default=0)
        if verdict != "OK":
            yield Test(f"GPU {number}", "fail", "FAULTY: it computed wrong products")
        elif done[-1][1] <= earlier or done[-1][0] <= _LAST_SHARE:
            how = "died" if done[-1][1] < 0 else "stopped making progress"
            yield Test(f"GPU {number}", "fail", f"its worker {how}")
        else:
            yield Test(f"GPU {number}", "pass")


READERS: dict[str | None, Callable[[str], Iterator[Test]]] = {
    "dcgmi-diag": dcgmi_diag,
    "gpu-burn": gpu_burn,
}
