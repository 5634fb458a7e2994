"""OpenCL's API as data: its functions, values, options and errors. The files explain their keys."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from gpuconform.errors import InputError
from gpuconform.toml_files import read_toml

FOLDER = Path(__file__).parent
_WAITS = "u:waits=0 p:wait_list=0 p:event=0"
_ANSWER = "u:name z:room=0 p:answer=0 p:answer_size=out"


class Value(Struct, frozen=True, forbid_unknown_fields=True):
    value: int
    since: str = "1.0"
    type: str = ""
    among: str = ""


class Option(Struct, frozen=True, forbid_unknown_fields=True):
    of: list[str]
    since: str = "1.0"


class Parameter(NamedTuple):
    type: str
    name: str
    default: str


class Function(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    takes: str
    returns: str = "i"
    since: str = "1.0"
    needs: str = ""
    without: str | None = None
    makes: str = ""
    command: str = ""
    answers: str = ""
    tells: str = ""
    valid: list[str] = []
    errors: dict[str, list[str]] = {}
    elsewhere: dict[str, str] = {}
    unprovoked: list[str] = []
    only: str = ""
    named: dict[str, str | list[str]] = {}

    @property
    def result(self) -> str:
        return "p" if self.makes else self.returns

    @property
    def has_status_parameter(self) -> bool:
        return bool(self.makes or (self.command and self.returns == "p"))

    @cached_property
    def parameters(self) -> list[Parameter]:
        words = f"p:queue {self.takes} {_WAITS}" if self.command else self.takes
        words += f" {_ANSWER}" * bool(self.answers) + " p:status=0" * self.has_status_parameter
        return list(_parse(words))


class _Functions(Struct, forbid_unknown_fields=True):
    function: dict[str, Function]
    option: dict[str, Option]
    unprovoked: dict[str, str]
    untried: dict[str, str]


def _parse(words: str) -> Iterator[Parameter]:
    for word in words.split():
        name, _, default = word[2:].partition("=")
        yield Parameter(word[0], name, default or name)


_READ = read_toml(FOLDER / "functions.toml", _Functions, InputError)
FUNCTIONS, OPTIONS = _READ.function, _READ.option
UNPROVOKED, UNTRIED = _READ.unprovoked, _READ.untried
GROUPS = read_toml(FOLDER / "values.toml", dict[str, dict[str, Value]], InputError)
VALUES = {name: value for group in GROUPS.values() for name, value in group.items()}
