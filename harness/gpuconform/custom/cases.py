"""A manifest's kernel with its files read and checked: all that one check needs."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuconform.device import Launch
from gpuconform.kernel import LocalMemory


@dataclass(frozen=True, eq=False)
class Input:
    array: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Output:
    """An array that the kernel writes. With no ``expected``, a baseline's result is expected."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    initial: NDArray[Any] | None
    expected: NDArray[Any] | None
    rtol: float
    atol: float

    @property
    def is_exact(self) -> bool:
        return self.rtol == self.atol == 0


Value = bytes | Input | Output | LocalMemory
"""Bytes go by value."""


@dataclass(frozen=True, eq=False)
class Case:
    """One form of one kernel. Forms are checked apart, so that none can stand in for another."""

    name: str
    form: str
    program: bytes
    symbol: str
    options: tuple[str, ...]
    needs: tuple[str, ...]
    launch: Launch
    arguments: tuple[Value, ...]
    timed: bool = False
    folder: Path = Path()
    """The program's own, where its headers are looked for."""

    @property
    def id(self) -> str:
        return f"{self.name}-{self.form}"

    @cached_property
    def revision(self) -> int:
        """A number that changes with whatever, on the user's side, decides the outcome."""
        digest = hashlib.sha256(self.program)
        digest.update(repr((self.symbol, self.options, self.launch)).encode())
        for argument in self.arguments:
            digest.update(_contents(argument))
        return int.from_bytes(digest.digest()[:6])


def _contents(value: object) -> bytes:
    if isinstance(value, Input | Output):
        return b"".join(map(_contents, vars(value).values()))
    return value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
