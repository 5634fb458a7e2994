"""The cases of each function: those that the table lists, and those that its parameters imply."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from gpuconform.backends.opencl.table import FUNCTIONS, GROUPS, OPTIONS, VALUES, Function

_NULL_IS = {
    "device": "INVALID_DEVICE",
    "context": "INVALID_CONTEXT",
    "queue": "INVALID_COMMAND_QUEUE",
    "sampler": "INVALID_SAMPLER",
    "program": "INVALID_PROGRAM",
    "kernel": "INVALID_KERNEL",
    "event": "INVALID_EVENT",
    **dict.fromkeys(("buffer", "image", "pipe"), "INVALID_MEM_OBJECT"),
}
_TOOLS = {"clBuildProgram": "compiler", "clLinkProgram": "linker"}
SWITCHES = tuple(name for name, option in OPTIONS.items() if option.since <= "1.2")
"""These have a check of their own, which also runs what they built."""


@dataclass(frozen=True)
class Case:
    function: str
    changes: dict[str, str]
    since: str
    statuses: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The arguments that it changes, by which reports and known issues name it."""
        changed = (f"{key}={text}" for key, text in self.changes.items() if key not in VALUES)
        return " ".join(changed) or "defaults"


def constants_in(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text) if word in VALUES]


def pairs(text: str) -> dict[str, str]:
    return dict(word.split("=", 1) for word in text.split() if "=" in word)


def queries_of(function: Function) -> list[str]:
    return [name for name, value in GROUPS[function.answers].items() if value.type]


def valid_cases(name: str) -> list[Case]:
    function = FUNCTIONS[name]
    if function.only or (function.answers and not function.tells):
        return []
    texts = ["", *function.valid]
    if function.command:
        texts += ["event=0", "waits=2 wait_list=done_event,completed_user_event"]
    if function.has_status_parameter:
        texts.append("status=0")
    for switch, option in OPTIONS.items():
        if _TOOLS.get(name) in option.of and (name == "clLinkProgram" or switch not in SWITCHES):
            texts.append(f"{option.since}+ options='{switch}'")
    return list(_expand(name, texts))


def query_cases(name: str, subjects: Iterable[str] = ("",)) -> list[Case]:
    queries = "/".join(queries_of(FUNCTIONS[name]))
    return list(_expand(name, (f"{subject} name={queries}" for subject in subjects)))


def invalid_cases(name: str) -> list[Case]:
    function = FUNCTIONS[name]
    listed = ((status, text) for status, texts in function.errors.items() for text in texts)
    return [
        case
        for status, text in (*_implied_errors(function), *listed)
        for case in _expand(name, [text], tuple(status.split()))
    ]


@cache
def named_cases() -> dict[str, list[Case]]:
    """Return the cases that are checks of their own, by the checks' names."""
    return {
        check: [
            case
            for text in ([texts] if isinstance(texts, str) else texts)
            for case in _expand(name, [text], tuple(w for w in text.split() if "=" not in w))
        ]
        for name, function in FUNCTIONS.items()
        for check, texts in function.named.items()
    }


def cases_without_a_feature() -> list[Case]:
    return [
        Case(name, pairs(function.without), "3.0", ("INVALID_OPERATION",))
        for name, function in FUNCTIONS.items()
        if function.without is not None
    ]


def _implied_errors(function: Function) -> Iterator[tuple[str, str]]:
    names = [parameter.name for parameter in function.parameters]
    if (
        names
        and names[0] in _NULL_IS
        and (function.makes or function.returns == "i" or function.command)
    ):
        yield _NULL_IS[names[0]], f"{names[0]}=0"
    if function.answers:
        yield "INVALID_VALUE", "name=0x7777"
    if not function.command:
        return
    for text in ("waits=1", "wait_list=done_event,", "waits=1 wait_list=0,"):
        yield "INVALID_EVENT_WAIT_LIST", text
    yield "INVALID_CONTEXT", "waits=1 wait_list=foreign_event,"
    if objects := [name for name in names if name in ("buffer", "image")]:
        yield "INVALID_CONTEXT", "queue=foreign_queue"
        yield from (("INVALID_MEM_OBJECT", f"{name}=0") for name in objects)
    if "image" in names:
        yield "INVALID_MEM_OBJECT", "image=buffer"


def _expand(name: str, texts: Iterable[str], statuses: tuple[str, ...] = ()) -> Iterator[Case]:
    for text in texts:
        choices = {key: value.split("/") for key, value in pairs(text).items()}
        for chosen in itertools.product(*choices.values()):
            changes = dict(zip(choices, chosen, strict=True))
            passed = " ".join(value for key, value in changes.items() if key not in VALUES)
            versions = [VALUES[word].since for word in constants_in(passed)]
            versions += [FUNCTIONS[name].since, *re.findall(r"^(\d\.\d)\+", text)]
            yield Case(name, changes, max(versions), statuses)
