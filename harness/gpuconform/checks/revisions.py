"""Deriving a check's revision from its kernels and inputs, so that a gate sees them change."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pytest

from gpuconform.loader import Source
from gpuconform.report.values import encode
from gpuconform_fixtures import ROOT

RELEASED = ROOT / "released_content.txt"
"""Digests of the content that checks had while their revisions were only counted."""

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)


def revision_of(item: pytest.Item, backend: str) -> int:
    mark = item.get_closest_marker("revision")
    counted: int = mark.kwargs.get(backend, mark.args[0]) if mark else 1
    digest = content_digest(item)
    return counted if digest is None or digest in _released() else int(digest, 16) + counted


def content_digest(item: pytest.Item) -> str | None:
    """Return the digest of what the check is made of, or ``None`` if it names nothing."""
    parts = [part for mark in item.iter_markers("made_of") for part in mark.args]
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    for parameter in parameters:
        each = parameter if isinstance(parameter, list) else [parameter]
        parts += [one.content() for one in each if _has_content(one)]
    return hashlib.sha256(_digest(parts)).hexdigest()[:8] if parts else None


def _has_content(value: object) -> bool:
    return type(value).__module__.startswith("gpuconform") and hasattr(value, "content")


def _digest(part: Any) -> bytes:
    if isinstance(part, Source | Path) or callable(part):
        return _remembered(part)
    return hashlib.sha256(b"\0".join(_pieces(part))).digest()


def _pieces(part: Any) -> Iterator[bytes]:
    if isinstance(part, str | int | None):
        yield str(part).encode()
    elif isinstance(part, np.ndarray):
        yield from (part.dtype.name.encode(), part.tobytes())
    elif isinstance(part, Iterable) and not isinstance(part, bytes):
        yield from map(_digest, part.items() if isinstance(part, Mapping) else part)
    else:
        yield msgspec.json.encode(encode(part))


@cache
def _remembered(part: Any) -> bytes:
    """Comments and layout are no part of a kernel, and nor is the prelude that all share."""
    if isinstance(part, Source):
        return _digest([" ".join(_COMMENT.sub(" ", part.text).split()), part.options])
    if not isinstance(part, Path):
        return _digest(part())
    if part.is_dir():
        return _digest(sorted(filter(Path.is_file, part.rglob("*"))))
    return _digest(Source(part.read_text(encoding="utf-8")))


@cache
def _released() -> frozenset[str]:
    return frozenset(RELEASED.read_text(encoding="utf-8").split())
