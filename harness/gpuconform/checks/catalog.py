"""Reading a collected pytest item as a check."""

from pathlib import Path

import pytest

from gpuconform import areas
from gpuconform.checks.editions import with_editions
from gpuconform.checks.marks import DEFAULT_BACKENDS, DEFAULT_EXAMPLES
from gpuconform.checks.revisions import revision_of
from gpuconform.device.identity import Backend
from gpuconform.runner.job import PROFILES, SUITE_ROOT, Planned, SuiteOptions


def is_shipped(path: Path) -> bool:
    return path.is_relative_to(SUITE_ROOT)


def plan(item: pytest.Item, backend: Backend) -> Planned:
    """Describe an item. Its id is its area and name, which no move between files changes."""
    shipped = is_shipped(item.path)
    area = item.path.relative_to(SUITE_ROOT).parts[0] if shipped else areas.reading("custom")[0]
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    clause = item.get_closest_marker("clause")
    library = item.get_closest_marker("library")
    cited = clause.kwargs.get(backend, clause.args[0]) if clause else ""
    return Planned(
        id=".".join([area, *classes, item.name.removeprefix("test_")]),
        area=area,
        clause=with_editions(cited) if shipped else cited,
        revision=revision_of(item),
        primary=item.get_closest_marker("primary") is not None,
        alone=item.get_closest_marker("alone") is not None,
        invalid_input=item.get_closest_marker("invalid_input") is not None,
        timed="measure" in _fixture_names(item),
        shipped=shipped,
        of_library=library is not None and backend in (library.args or [backend]),
    )


def applies(item: pytest.Item, backend: Backend, options: SuiteOptions) -> bool:
    """Tell whether the check exists for this backend at this depth."""
    depth = PROFILES.index(options.profile)
    if any(PROFILES.index(mark.args[0]) > depth for mark in item.iter_markers("from_profile")):
        return False
    if item.get_closest_marker("disruptive") and not options.disruptive:
        return False
    if typed := _typed_fixtures(item):
        return backend in typed
    if backends := item.get_closest_marker("backends"):
        return backend in backends.args
    needs_no_device = not is_shipped(item.path) and "device" not in _fixture_names(item)
    return needs_no_device or backend in DEFAULT_BACKENDS


def example_count(item: pytest.Item, options: SuiteOptions) -> int:
    mark = item.get_closest_marker("examples")
    count: int = (mark.kwargs if mark else DEFAULT_EXAMPLES)[options.profile]
    return count


def _typed_fixtures(item: pytest.Item) -> list[str]:
    """A user's own fixture or parameter may be called ``cuda`` too, and restricts nothing."""
    known = item._fixtureinfo.name2fixturedefs if isinstance(item, pytest.Function) else {}
    ours = "gpuconform.checks.plugin"
    return [n for n in ("opencl", "cuda") if known.get(n) and known[n][-1].func.__module__ == ours]


def _fixture_names(item: pytest.Item) -> list[str]:
    return item.fixturenames if isinstance(item, pytest.Function) else []
