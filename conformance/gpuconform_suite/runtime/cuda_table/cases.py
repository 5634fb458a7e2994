"""The cases of each function: those that the table lists, and those that its parameters imply."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from gpuconform.backends.cuda.table import declared

Demand = Literal["errors", "refused", "open"]
_CHOICE = re.compile(r"\{([^{}]*)\}")
_NO_MEANING = "0x7777"


class Row(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    needs: str = ""
    setup: str = ""
    takes: str = ""
    tells: str = ""
    undo: str = ""
    nullable: str = ""
    only: str = ""
    valid: tuple[str, ...] = ("",)
    errors: dict[str, tuple[str, ...]] = {}
    refused: dict[str, tuple[str, ...]] = {}
    open: dict[str, tuple[str, ...]] = {}


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    fatal: str
    named: dict[str, tuple[str, ...]]
    scene: dict[str, str]
    lasting: dict[str, str]
    default: dict[str, str]
    choice: dict[str, tuple[str, ...]]
    unprovoked: dict[str, dict[str, str]]
    untried: dict[str, dict[str, str]]
    function: dict[str, Row]


@dataclass(frozen=True)
class Case:
    function: str
    before: str = ""
    after: str = ""
    status: str = "SUCCESS"
    demand: Demand = "errors"

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.function, self.before, self.after and "=>", self.after]))


@cache
def table() -> Table:
    return msgspec.toml.decode(Path(__file__).with_name("cases.toml").read_bytes(), type=Table)


@cache
def rows() -> dict[str, Row]:
    """Return the row of each function that is not left out. Several may share one."""
    given = {
        f"cu{name}": row for names, row in table().function.items() for name in expanded(names)
    }
    chosen = (name for name in declared().function if not reason_for("functions", name))
    return dict.fromkeys(chosen, Row()) | given


@cache
def constants() -> dict[str, tuple[str, int]]:
    """Return each value with its full name, by its name without the prefix."""
    values = (each for members in declared().value.values() for each in members.items())
    return {short(name): (name, value) for name, value in values}


def short(name: str) -> str:
    return name.removeprefix("CU_").removeprefix("CUDA_")


@cache
def reason_for(kind: str, name: str) -> str | None:
    reasons = *table().unprovoked[kind].items(), *table().untried[kind].items()
    return next((why for why, p in reasons if any(fnmatchcase(name, e) for e in p.split())), None)


def expanded(text: str) -> Iterator[str]:
    if not (choice := _CHOICE.search(text)):
        yield text
        return
    options = table().choice.get(choice[1]) or choice[1].split("|")
    if members := declared().value.get(choice[1]):
        options = [short(name) for name in members if not reason_for("values", short(name))]
    for option in options:
        yield from expanded(text[: choice.start()] + option + text[choice.end() :])


def spelt(parameter: str) -> str:
    """Return the name that a case has for a parameter, which must be no keyword of Python."""
    return "from_" if parameter == "from" else parameter


def default_of(name: str, kind: str) -> str | None:
    defaults, kind = table().default, kind.removeprefix("const ")
    return defaults.get(f"{kind} {name}", defaults.get(kind))


@cache
def outputs_of(function: str) -> tuple[str, ...]:
    given = _assigned(rows()[function].takes)
    return tuple(
        name
        for name, kind in declared().function[function].parameters.items()
        if kind.endswith("*")
        and (kind == "const char**" or not kind.startswith("const"))
        and name not in given
        and f"{kind} {name}" not in table().default
    )


def _assigned(statements: str) -> dict[str, str]:
    pairs = re.findall(r"(?:^|; )(\w+) = ([^;]*)", statements)
    return {name.removesuffix("_"): value for name, value in pairs}


@cache
def cases_of(function: str) -> list[Case]:
    row = rows()[function]
    demands: dict[Demand, dict[str, tuple[str, ...]]] = {
        "errors": {"SUCCESS": () if row.only else row.valid} | row.errors,
        "refused": row.refused,
        "open": row.open,
    }
    listed = [
        Case(function, before.strip(), after.strip(), status, demand)
        for demand, by_status in demands.items()
        for status, texts in by_status.items()
        for text in texts
        for before, _, after in (each.partition("=>") for each in expanded(text))
    ]
    changes = {case.before for case in listed}
    return listed + [case for case in _implied(function) if case.before not in changes]


def cases_named(check: str) -> list[Case]:
    patterns = table().named[check]
    functions = (name for name in rows() if any(fnmatchcase(name, p.split()[0]) for p in patterns))
    valid = (case for name in functions for case in cases_of(name) if case.status == "SUCCESS")
    return [case for case in valid if any(fnmatchcase(case.name, each) for each in patterns)]


def _implied(function: str) -> Iterator[Case]:
    row, declaration = rows()[function], declared().function[function]
    listed, given = declaration.errors.split(), _assigned(row.takes)

    def case(change: str, demand: Demand, *statuses: str) -> Case:
        status = next((each for each in statuses if each in listed), "INVALID_VALUE")
        return Case(function, change, status=status, demand=demand)

    for parameter, kind in declaration.parameters.items():
        name = spelt(parameter)
        is_set = given.get(parameter, default_of(parameter, kind)) not in (None, "0")
        is_handle = declared().type.get(kind) in ("void*", "callback") and kind != "CUstream"
        if parameter in row.nullable.split() or f"{function[2:]}:{name}" in table().fatal.split():
            continue
        if parameter in outputs_of(function) or (is_set and kind.endswith("*")):
            yield case(f"{name} = 0", "open")
        elif is_set and is_handle:
            of_context = ["INVALID_CONTEXT"] * (kind in ("CUcontext", "CUgreenCtx"))
            yield case(f"{name} = 0", "open", *of_context, "INVALID_HANDLE")
        elif kind == "CUdevice":
            yield case(f"{name} = {_NO_MEANING}", "refused", "INVALID_DEVICE")
        elif kind in declared().value:
            yield case(f"{name} = {_NO_MEANING}", "refused")
        elif name.lower() == "flags":
            yield case(f"{name} = 2**30", "open")
    if "INVALID_CONTEXT" in listed:
        streams = [f"{n} = 0" for n, kind in declaration.parameters.items() if kind == "CUstream"]
        yield case("; ".join(["without_context = True", *streams]), "open", "INVALID_CONTEXT")
