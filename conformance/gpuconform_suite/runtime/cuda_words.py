"""Words on a GPU that kernels advance, beside what they must then hold."""

import ctypes
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends import Buffer
from gpuconform.checks import CudaDevice, Guarded, assert_exact
from gpuconform.device import Dim3, Launch, divide_ceil
from gpuconform_suite.shared.advance import SOURCE, Advance

if TYPE_CHECKING:
    from gpuconform.backends.cuda.parameters import Parameters

COUNT = 1000
NBYTES = 4 * COUNT
SHAPE = Launch(Dim3(divide_ceil(COUNT, 64)), Dim3(64))
HOLD_MICROSECONDS = 5000
"""Long enough for a command that does not wait to overtake the one that is held up."""


def start(seed: int = 0) -> NDArray[np.uint32]:
    return np.random.default_rng(seed).integers(0, 2**32, COUNT, np.uint32)


def advanced(words: NDArray[np.uint32], increment: int) -> NDArray[np.uint32]:
    return Advance(words.size, 1, increment).result(words)


def advance_function(cuda: CudaDevice) -> Any:
    return cuda.kernel(SOURCE, "advance").handle


def advance_arguments(
    cuda: CudaDevice, target: Buffer, source: Buffer, increment: int
) -> "Parameters":
    return cuda.api.pack(target, source, *map(np.uint32, Advance(COUNT, 1, increment)))


def stir(words: NDArray[np.uint32]) -> None:
    """Change the first word as ``rand_r`` does, which serves as a host function without Python."""
    ctypes.CDLL(None).rand_r(ctypes.c_void_p(words.ctypes.data))


def dimensions(shape: Launch) -> dict[str, int]:
    """Return a launch's shape as the fields of the driver's structures."""
    sides = {"gridDim": shape.blocks, "blockDim": shape.threads}
    return {name + axis: n for name in sides for axis, n in zip("XYZ", sides[name], strict=True)}


class Words:
    """They lie in the given memory, or else between guards. No two steps commute."""

    def __init__(self, cuda: CudaDevice, memory: Buffer | None = None, seed: int = 0) -> None:
        self._cuda = cuda
        self.function = advance_function(cuda)
        self._guarded: Guarded | None = None
        if memory is None:
            self._guarded = Guarded(cuda, np.uint32, COUNT)
            memory = self._guarded.buffer
        self.buffer = memory
        self.expected = start(seed)
        self.buffer.write(self.expected)

    def arguments(self, increment: int) -> "Parameters":
        return advance_arguments(self._cuda, self.buffer, self.buffer, increment)

    def expect(self, increment: int) -> None:
        self.expected = advanced(self.expected, increment)

    def advance(self, stream: Any, increment: int) -> None:
        self._cuda.api.launch(self.function, SHAPE, stream, self.arguments(increment))
        self.expect(increment)

    def verify(self, what: str) -> None:
        """Compare, after the device's own stream alone has finished."""
        found = self._guarded.read() if self._guarded else self.buffer.read(np.uint32, COUNT)
        assert_exact(found, self.expected, what)
