"""The interpreter's arrays, which notice races, stray indices and reads of unset cells."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_NOBODY, _MANY = -1, -2


class UndefinedError(Exception):
    """The standard does not say what the program computes."""


class Memory:
    """An array that belongs to each work-item, to each group, or to the whole launch."""

    def __init__(self, space: str, cells: Array, owners: Array, is_set: bool = True) -> None:
        """``cells`` has a row for each owner, and ``owners`` gives each work-item's row."""
        self.space, self.cells, self._owners = space, cells, owners
        tracked = (0, 0) if space == "private" else cells.shape
        self._is_set = np.full(tracked, is_set)
        self._reader, self._writer = np.full(tracked, _NOBODY), np.full(tracked, _NOBODY)
        self._atomic = np.full(tracked, "", "U8")

    def copy(self) -> Self:
        twin = copy.copy(self)
        for name in ("cells", "_is_set", "_reader", "_writer", "_atomic"):
            setattr(twin, name, getattr(self, name).copy())
        return twin

    def read(self, items: Array, indices: Array) -> Array:
        at = self._locate(items, indices)
        if self.space != "private":
            _require(self._is_set[at].all(), "a read of an unset cell")
            _require(not _by_another(self._writer[at], items).any(), "a race")
            _mark(self._reader, at, items)
        return self.cells[at]

    def write(self, items: Array, indices: Array, values: Array) -> None:
        at = self._locate(items, indices)
        if self.space != "private":
            _require(not _by_another(self._reader[at], items).any(), "a race")
            _require(not _mark(self._writer, at, items), "a race")
            self._is_set[at] = True
        self.cells[at] = values

    def combine(self, items: Array, indices: Array, values: Array, function: np.ufunc) -> None:
        """Apply an atomic function, which commutes with itself and with nothing else."""
        at, name = self._locate(items, indices), function.__name__[-8:]
        _require(self._is_set[at].all(), "a read of an unset cell")
        is_free = (self._writer[at] == _NOBODY) | (self._atomic[at] == name)
        _require(is_free.all() and (self._reader[at] == _NOBODY).all(), "a race")
        self._writer[at], self._atomic[at] = _MANY, name
        function.at(self.cells, at, values)

    def fence(self, groups: Array) -> None:
        """Order all that these groups have done before all that they will do."""
        self._reader[groups] = self._writer[groups] = _NOBODY
        self._atomic[groups] = ""

    def _locate(self, items: Array, indices: Array) -> tuple[Array, Array]:
        _require(indices.dtype.kind in "iu", "an index that is no integer")
        _require(((indices >= 0) & (indices < self.cells.shape[1])).all(), "a stray index")
        return self._owners[items], indices.astype(np.intp)


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise UndefinedError(fault)


def _by_another(users: Array, items: Array) -> Any:
    return (users != _NOBODY) & (users != items)


def _mark(users: Array, at: tuple[Array, Array], items: Array) -> bool:
    """Record who uses the cells, and tell whether any has several users."""
    shared = _by_another(users[at], items)
    users[at] = items
    shared |= users[at] != items
    users[at[0][shared], at[1][shared]] = _MANY
    return bool(shared.any())
