"""Keeping the secrets of the environment and of commands' arguments out of text that is stored."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from gpuconform.areas import SUITE_ROOT

T = TypeVar("T")
MASK = "***"

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|CONNECTION_?STRING|AUTHORIZATION"
    r"|(TOKEN|(API|ACCESS|PRIVATE)KEY)(?![A-Z])"
    r"|(?<![A-Z])(KEYS?|TOKENS|PASS|PW|AUTH|BEARER|PAT|JWT|COOKIE|CREDS|DSN)(?![A-Z])|_PWD",
    re.IGNORECASE,
)
_SETTING = re.compile(r"true|false|none|null|\d{1,5}|.{0,3}", re.IGNORECASE)
_URL_LOGIN = re.compile(r"://(?:[^/\s:@]*:([^/\s]+)|([^/\s:@]{16,}))@")
_PIECE = 8
"""pytest and our own limits cut values short, so any part of this length is masked too."""

_HARMLESS_NAME = re.compile(
    r"(GPUCONFORM|LC|PYTEST|TOX|XDG|POCL|OCL|OCLGRIND|PYOPENCL|NUMBA|STANDIN)_\w+|PYTHON\w+"
    r"|\w*VISIBLE_DEVICES|HOSTNAME|LANG|LANGUAGE|LOGNAME|TERM|TZ|USER"
)
_HARMLESS_VALUE = re.compile(r".{0,7}|\d+(\.\d+)+(-\d+)?|\d{1,11}")
_ISSUED = re.compile(r"\b(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|nvapi-|xox[abp]-|AKIA)[\w-]{12,}")
_UNKNOWN_PIECE = 16
"""An unknown variable may hold plain words, of which shorter parts are in many a message."""
_pieces: dict[int, set[str]] = {}
_unknown: dict[int, set[str]] = {}
_seen: set[tuple[str, str]] = set()


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    """Return the values of secret-looking variables, and the passwords of URLs in any."""
    named = [value.strip() for name, value in variables.items() if _SECRET_NAME.search(name)]
    logins = [a or b for value in variables.values() for a, b in _URL_LOGIN.findall(value)]
    # A path, as in SSH_AUTH_SOCK, says where a secret is, and shares much with other paths.
    plain = [value for value in named if not _is_path(value)]
    return [value for value in plain + logins if not _SETTING.fullmatch(value)]


def _is_path(value: str) -> bool:
    paths = () if "://" in value else value.split(os.pathsep)
    return any(each.startswith("/") and os.path.lexists(each) for each in paths)


def remember_arguments(argv: Sequence[str]) -> None:
    """Mask what follows ``--token``, ``PASSWORD=`` and the like, in a shell's script too."""
    words = [word for each in argv for word in re.findall(r"[^\s=\"';]+", each)]
    whole = [part for each in argv for part in each.split("=", 1)]
    for name, value in (*pairwise(words), *pairwise(whole)):
        is_name = re.fullmatch(r"-+[\w.-]+|\w+:?", name) and not value.startswith("--")
        _add(_pieces, _PIECE, secrets_in({name if is_name else "": value}))
    _add(_pieces, _PIECE, [token for each in argv for token in _ISSUED.findall(each)])


def _add(pieces: dict[int, set[str]], longest: int, secrets: Sequence[str]) -> None:
    for secret in secrets:
        size = min(len(secret), longest)
        parts = {secret[at : at + size] for at in range(len(secret) - size + 1)}
        pieces.setdefault(size, set()).update(parts)


def remember(variables: Mapping[str, str] = os.environ) -> None:
    """Mask the secrets among these from now on, even if the variables are later removed."""
    for name, value in set(variables.items()) - _seen:
        _seen.add((name, value))
        _add(_pieces, _PIECE, secrets_in({name: value}))
        is_harmless = _HARMLESS_NAME.fullmatch(name) or _HARMLESS_VALUE.fullmatch(value)
        if not (is_harmless or _is_path(value)):
            _add(_unknown, _UNKNOWN_PIECE, [value])


@cache
def _is_our_word(piece: str) -> bool:
    """A setting such as ``isolated`` is no secret, and a gap in a fixed message would tell it."""
    roots = (Path(__file__).parent, SUITE_ROOT) if re.fullmatch("[a-z]+", piece) else ()
    word = f" {piece} ".encode()
    return any(word in path.read_bytes() for root in roots for path in root.rglob("*.py"))


def masked(value: T, compared: bool = False) -> T:
    """Return a text, or lists and dictionaries of plain values, without the secrets.

    Any long value of a variable that is not known to be harmless counts as one, except in what
    will be ``compared`` between runs: there a chance match would alter a verdict.
    """
    remember()
    pieces = [*_pieces.items(), *([] if compared else _unknown.items())]
    return cast(T, _masked(value, pieces)) if pieces else value


def with_masked(record: T, *names: str, compared: bool = False) -> T:
    """Return a copy of a record without the secrets in those of these fields that it has."""
    assert isinstance(record, Struct)
    fields = {name: getattr(record, name) for name in names if hasattr(record, name)}
    return replace(record, **dict(zip(fields, masked([*fields.values()], compared), strict=True)))


def _masked(value: Any, pieces: list[tuple[int, set[str]]]) -> Any:
    if isinstance(value, dict):
        return {_masked(key, pieces): _masked(item, pieces) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item, pieces) for item in value]
    return _masked_text(value, pieces) if isinstance(value, str) else value


def _masked_text(text: str, by_size: list[tuple[int, set[str]]]) -> str:
    hidden: set[int] = set()
    for size, pieces in by_size:
        for at in range(len(text) - size + 1):
            piece = text[at : at + size]
            if piece in pieces and (piece in _pieces.get(size, ()) or not _is_our_word(piece)):
                hidden.update(range(at, at + size))
    if not hidden:
        return text
    runs = groupby(range(len(text)), hidden.__contains__)
    return "".join(MASK if hide else "".join(text[at] for at in run) for hide, run in runs)
