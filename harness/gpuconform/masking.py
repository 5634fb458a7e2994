"""Keeping the values of secret-looking environment variables out of text that is stored."""

import os
import re
from collections.abc import Mapping
from itertools import groupby
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

T = TypeVar("T")
MASK = "***"

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|CONNECTION_?STRING|AUTHORIZATION"
    r"|(TOKEN|(API|ACCESS|PRIVATE)KEY)(?![A-Z])"
    r"|(?<![A-Z])(KEYS?|TOKENS|PASS|AUTH|PAT|JWT|COOKIE|CREDS|DSN)(?![A-Z])|_PWD",
    re.IGNORECASE,
)
_SETTING = re.compile(r"true|false|none|null|\d{1,5}|.{0,3}", re.IGNORECASE)
_URL_LOGIN = re.compile(r"://(?:[^/\s:@]*:([^/\s]+)|([^/\s:@]{16,}))@")
_PIECE = 8
"""pytest and our own limits cut values short, so any part of this length is masked too."""

_pieces: dict[int, set[str]] = {}
_seen: set[tuple[str, str]] = set()


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    """Return the values of secret-looking variables, and the passwords of URLs in any."""
    named = [value.strip() for name, value in variables.items() if _SECRET_NAME.search(name)]
    logins = [a or b for value in variables.values() for a, b in _URL_LOGIN.findall(value)]
    # A path, as in SSH_AUTH_SOCK, says where a secret is, and shares much with other paths.
    plain = [value for value in named if not (value.startswith("/") and os.path.lexists(value))]
    return [value for value in plain + logins if not _SETTING.fullmatch(value)]


def remember(variables: Mapping[str, str] = os.environ) -> None:
    """Mask the secrets among these from now on, even if the variables are later removed."""
    for name, value in set(variables.items()) - _seen:
        _seen.add((name, value))
        for secret in secrets_in({name: value}):
            size = min(len(secret), _PIECE)
            parts = {secret[at : at + size] for at in range(len(secret) - size + 1)}
            _pieces.setdefault(size, set()).update(parts)


def masked(value: T) -> T:
    """Return a text, or lists and dictionaries of plain values, without the secrets."""
    remember()
    return cast(T, _masked(value)) if _pieces else value


def with_masked(record: T, *names: str) -> T:
    """Return a copy of a record without the secrets in those of these fields that it has."""
    assert isinstance(record, Struct)
    fields = {name: getattr(record, name) for name in names if hasattr(record, name)}
    return replace(record, **dict(zip(fields, masked([*fields.values()]), strict=True)))


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {_masked(key): _masked(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item) for item in value]
    return _masked_text(value) if isinstance(value, str) else value


def _masked_text(text: str) -> str:
    hidden: set[int] = set()
    for size, pieces in list(_pieces.items()):
        for at in range(len(text) - size + 1):
            if text[at : at + size] in pieces:
                hidden.update(range(at, at + size))
    if not hidden:
        return text
    runs = groupby(range(len(text)), hidden.__contains__)
    return "".join(MASK if hide else "".join(text[at] for at in run) for hide, run in runs)
