"""Memory contents that follow from the address, so that a misplaced byte is a wrong byte."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends.runtime import Bytes

Pattern = Callable[[int, int], Bytes]
"""Gives ``count`` bytes from ``start``, so that gigabytes are never held at once."""

# An odd multiplier gives every 64-bit word of the address space its own value.
_MULTIPLIER = 0x9E3779B97F4A7C15
_SALT_DISTANCE = 0x1_0003_0005_0007
_WORD = 8


def _ramp(length: int) -> NDArray[np.uint64]:
    return np.arange(length, dtype=np.uint64) * np.uint64(_MULTIPLIER)


_STORED_RAMP = _ramp(2**17 + 2)


def addressed(salt: int) -> Pattern:
    """Return the address-derived pattern that ``salt`` picks."""

    def generate(start: int, count: int) -> Bytes:
        first, skipped = divmod(start, _WORD)
        length = count // _WORD + 2
        ramp = _STORED_RAMP[:length] if length <= _STORED_RAMP.size else _ramp(length)
        words = ramp + np.uint64((first + salt * _SALT_DISTANCE) * _MULTIPLIER % 2**64)
        return words.view(np.uint8)[skipped : skipped + count]

    return generate


def repeated(unit: bytes) -> Pattern:
    def generate(start: int, count: int) -> Bytes:
        whole = bytearray(unit) * (count // len(unit) + 2)
        return np.frombuffer(whole, np.uint8, count, start % len(unit))

    return generate


def stored(data: Bytes) -> Pattern:
    return lambda start, count: data[start : start + count].copy()


def shifted(pattern: Pattern, distance: int) -> Pattern:
    return lambda start, count: pattern(start + distance, count)


def inverted(pattern: Pattern) -> Pattern:
    return lambda start, count: ~pattern(start, count)


def inlaid(background: Pattern, inlay: Pattern, offset: int, nbytes: int) -> Pattern:
    """Return ``background`` with the first ``nbytes`` of ``inlay`` at ``offset``."""

    def generate(start: int, count: int) -> Bytes:
        first, end = max(start, offset), min(start + count, offset + nbytes)
        if end - first == count:
            return inlay(first - offset, count)
        data = background(start, count)
        if first < end:
            data[first - start : end - start] = inlay(first - offset, end - first)
        return data

    return generate
