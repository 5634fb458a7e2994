"""The one interface behind the NumPy, Numba and device implementations.

An engine holds matrices and binds work to them. Bound work is a plain call, so a sequence is
prepared once and then costs one call per kernel, with no copy to or from the host in between.
Engines trust their arguments: `cell` and `sequence` validate first.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from gpuconform.rnn.attributes import Array, FloatType, Step, Variant

Call = Callable[[], object]
CACHE_LINE = 64


class Sliceable(Protocol):
    """A row-major matrix, in whichever memory the engine computes on."""

    def __getitem__(self, window: tuple[slice, slice], /) -> Self: ...


Matrix = TypeVar("Matrix", bound=Sliceable)


class Operands(NamedTuple, Generic[Matrix]):
    """A step's matrices, one row per sample. One that the step ignores may be any matrix."""

    gates: Matrix
    previous: Matrix
    peephole: Matrix
    hidden: Matrix
    cell: Matrix


class Choice(NamedTuple):
    """Which implementation serves a pool, and why."""

    name: str
    reason: str


class Engine(ABC, Generic[Matrix]):
    """Storage, cell steps and matrix products on one kind of processor."""

    choice: Choice

    @abstractmethod
    def empty(self, rows: int, columns: int, dtype: FloatType) -> Matrix: ...

    @abstractmethod
    def write(self, target: Matrix, values: Array) -> None:
        """Copy host values into whole rows."""

    @abstractmethod
    def read(self, source: Matrix) -> Array:
        """Wait for the work so far, and return a copy of whole rows."""

    @abstractmethod
    def compile(self, step: Step, variant: Variant) -> Callable[[Operands[Matrix]], Call]:
        """Build a step's code. The result binds that code to matrices."""

    @abstractmethod
    def projection(self, weights: Array) -> Callable[[Matrix, Matrix], Call]:
        """Take in a weight matrix. The result binds `target += source @ weights`."""

    @abstractmethod
    def broadcast(self, row: Array, target: Matrix) -> Call:
        """Bind the copy of one row into every row of `target`."""

    def upload(self, values: Array) -> Matrix:
        matrix = self.empty(values.shape[0], values.shape[1], values.dtype)
        self.write(matrix, values)
        return matrix

    def bind_arrays(
        self, bind: Callable[[Operands[Matrix]], Call], arrays: Operands[Array]
    ) -> Call:
        """Bind a step to host arrays. An array that fills several places travels once."""
        inputs = {id(array): array for array in (arrays.gates, arrays.previous, arrays.peephole)}
        outputs = {id(array): array for array in (arrays.hidden, arrays.cell)}
        matrices = {
            key: self.empty(array.shape[0], array.shape[1], array.dtype)
            for key, array in (inputs | outputs).items()
        }
        step = bind(Operands(*(matrices[id(array)] for array in arrays)))

        def round_trip() -> None:
            for key, array in inputs.items():
                self.write(matrices[key], array)
            step()
            for key, array in outputs.items():
                array[...] = self.read(matrices[key])

        return round_trip


class ArrayEngine(Engine[Array]):
    """An engine whose matrices are NumPy arrays."""

    def empty(self, rows: int, columns: int, dtype: FloatType) -> Array:
        """Start on a cache line: a vector that straddles two costs two loads."""
        size = rows * columns * dtype.itemsize
        raw = np.empty(size + CACHE_LINE, np.uint8)
        start = -raw.ctypes.data % CACHE_LINE
        return raw[start : start + size].view(dtype).reshape(rows, columns)

    def write(self, target: Array, values: Array) -> None:
        target[...] = values

    def read(self, source: Array) -> Array:
        return source.copy()

    def projection(self, weights: Array) -> Callable[[Array, Array], Call]:
        kept = weights.copy()
        return lambda source, target: lambda: np.add(target, source @ kept, out=target)

    def broadcast(self, row: Array, target: Array) -> Call:
        return lambda: np.copyto(target, row)

    def bind_arrays(self, bind: Callable[[Operands[Array]], Call], arrays: Operands[Array]) -> Call:
        return bind(arrays)
