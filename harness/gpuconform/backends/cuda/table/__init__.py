"""The CUDA driver API as NVIDIA declares it: functions, layouts, values, errors and versions."""

from functools import cache
from pathlib import Path

import msgspec

DECLARED = Path(__file__).with_name("declared.toml")
OLDEST = "12.0"


class Function(msgspec.Struct, frozen=True):
    symbol: str
    group: str
    takes: tuple[str, ...]
    errors: str

    @property
    def parameters(self) -> dict[str, str]:
        """The type of each, by its name."""
        return typed(self.takes)


class Declared(msgspec.Struct, frozen=True, dict=True):
    function: dict[str, Function]
    type: dict[str, str]
    record: dict[str, tuple[str, ...]]
    value: dict[str, dict[str, int]]
    since: dict[str, frozenset[str]]

    def version_of(self, name: str) -> tuple[int, int]:
        """Return the version of CUDA that brings a symbol or a value."""
        found = next((each for each, names in self.since.items() if name in names), OLDEST)
        major, minor = found.split(".")
        return int(major), int(minor)


def typed(declarations: tuple[str, ...]) -> dict[str, str]:
    return {name: kind for kind, _, name in (each.rpartition(" ") for each in declarations)}


@cache
def declared() -> Declared:
    return msgspec.toml.decode(DECLARED.read_bytes(), type=Declared)
