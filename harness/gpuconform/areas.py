"""The areas of the suite: each folder of it that holds test files.

An ``area.toml`` in the folder says where the area runs among the others, which options it
reads, and what of it may run beside other areas.
"""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from gpuconform.errors import InputError
from gpuconform.toml_files import read_toml

SUITE_ROOT = Path(str(files("gpuconform_suite")))


class Area(Struct, frozen=True, forbid_unknown_fields=True):
    order: int = 500
    options: tuple[str, ...] = ()
    """Those of ``run`` that it reads. The user's pytest files join the area with ``custom``."""
    exclusive: tuple[str, ...] = ()
    """How the names begin of its checks that need the device to themselves: those that judge
    timing, leaks or contention, or take much memory. An empty string names them all."""
    cost: float = 15
    """Roughly its seconds in the standard profile on a CPU. The costliest areas start first."""
    precompiles: bool = False
    """Whether benchmarks use its programs too, so that they should share a compile cache."""
    parts: Annotated[int, Meta(ge=1)] = 1
    """Among how many processes a GPU with workers to spare may divide it, by the parameters."""
    helpers: bool = False
    """Whether it can use further processes, which it then gets from what the budget has left."""

    def is_exclusive(self, check_id: str) -> bool:
        return check_id.partition(".")[2].startswith(self.exclusive)


@cache
def declared() -> dict[str, Area]:
    """Return the areas by name, in the order in which they run and are shown."""
    folders = sorted(folder for folder in SUITE_ROOT.iterdir() if any(folder.rglob("test_*.py")))
    areas = {folder.name: _read(folder / "area.toml") for folder in folders}
    return dict(sorted(areas.items(), key=lambda entry: entry[1].order))


def reading(option: str) -> list[str]:
    """Return the names of the areas that read an option."""
    return [name for name, area in declared().items() if option in area.options]


def _read(path: Path) -> Area:
    return read_toml(path, Area, InputError) if path.exists() else Area()
