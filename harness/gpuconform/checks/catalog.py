"""Reading a collected pytest item as a check."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import pytest

from gpuconform import areas
from gpuconform.areas import SUITE_ROOT
from gpuconform.checks.editions import with_editions
from gpuconform.checks.marks import DEFAULT_BACKENDS, DEFAULT_EXAMPLES
from gpuconform.checks.sub_cases import Ledger
from gpuconform.device.identity import Backend
from gpuconform.masking import masked
from gpuconform.runner.job import Planned, Target
from gpuconform.runner.options import PROFILES, RunOptions
from gpuconform.target import backend_named

PLANNED = pytest.StashKey[Planned]()
LEDGER = pytest.StashKey[Ledger]()

_PYOPENCL_FACTORY = re.compile(r"<context factory for <.*? at 0x[0-9a-f]+>>?")
"""This id of a parameter holds an address, and a name that changes with the driver."""


def is_shipped(path: Path) -> bool:
    return bool(_within_suite(path))


@cache
def _within_suite(path: Path) -> str:
    return path.relative_to(SUITE_ROOT).as_posix() if path.is_relative_to(SUITE_ROOT) else ""


def plan(item: pytest.Item, backend: Backend) -> Planned:
    """Describe an item, but for its revision. No move between files changes its id."""
    shipped = is_shipped(item.path)
    area = _within_suite(item.path).partition("/")[0] if shipped else areas.reading("custom")[0]
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    clause = item.get_closest_marker("clause")
    library = item.get_closest_marker("library")
    cited = clause.kwargs.get(backend, clause.args[0]) if clause else ""
    name = item.name.removeprefix("test_")
    if not shipped:
        function, bracket, parameters = name.partition("[")
        name = (
            function + bracket + masked(_PYOPENCL_FACTORY.sub("context", parameters), compared=True)
        )
    command = item.get_closest_marker("users_command")
    is_plain_benchmark = not (shipped or is_measured(item)) and "benchmark" in _fixture_names(item)
    return Planned(
        id=".".join([area, *classes, name]),
        area=area,
        clause=with_editions(cited) if shipped else cited,
        profile=max(
            (m.args[0] for m in item.iter_markers("from_profile")),
            key=PROFILES.index,
            default="smoke",
        ),
        revision=1,
        primary=is_plain_benchmark or item.get_closest_marker("primary") is not None,
        alone=item.get_closest_marker("alone") is not None,
        invalid_input=item.get_closest_marker("invalid_input") is not None,
        timed=is_measured(item) or is_plain_benchmark or command is not None,
        command=command is not None,
        **(command.kwargs if command else {}),
        shipped=shipped,
        file=_within_suite(item.path),
        of_library=library is not None and backend in (library.args or [backend]),
    )


def as_keyword(text: str) -> str:
    """pytest's ``-k`` cannot parse the ``=`` of some ids, so both sides have a colon for it."""
    return text.replace("=", ":")


def qualified(planned: Planned, place: Sequence[str]) -> str:
    """Return the check's id, with these names after its area."""
    return ".".join([planned.area, *place, planned.id.partition(".")[2]])


def is_measured(item: pytest.Item) -> bool:
    return "measure" in _fixture_names(item) if is_shipped(item.path) else _takes(item, "measure")


def applies(item: pytest.Item, target: Target, options: RunOptions) -> bool:
    """Tell whether the check exists for this backend at this depth."""
    backend = target.backend
    if (only := backend_named(backend).only_areas) and item.stash[PLANNED].area not in only:
        return False
    if PROFILES.index(item.stash[PLANNED].profile) > PROFILES.index(options.profile):
        return False
    if item.get_closest_marker("disruptive") and not options.disruptive:
        return False
    if typed := _typed_fixtures(item):
        return backend in typed
    if backends := item.get_closest_marker("backends"):
        return backend in backends.args
    if is_shipped(item.path) or _takes(item, "device"):
        return backend in DEFAULT_BACKENDS
    return target.runs_plain_tests


def example_count(item: pytest.Item, options: RunOptions) -> int:
    mark = item.get_closest_marker("examples")
    count: int = (mark.kwargs if mark else DEFAULT_EXAMPLES)[options.profile]
    return count


def _typed_fixtures(item: pytest.Item) -> list[str]:
    return [name for name in ("opencl", "cuda") if _takes(item, name)]


def _takes(item: pytest.Item, fixture: str) -> bool:
    """A user's own fixture or parameter may have the name of ours, and means nothing to us."""
    known = item._fixtureinfo.name2fixturedefs if isinstance(item, pytest.Function) else {}
    found = known.get(fixture)
    return bool(found and found[-1].func.__module__ == "gpuconform.checks.plugin")


def _fixture_names(item: pytest.Item) -> list[str]:
    return item.fixturenames if isinstance(item, pytest.Function) else []
