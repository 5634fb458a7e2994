"""Device memory, and the checks on every range and array that reaches it."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuconform.errors import InputError
from gpuconform.inputs import require_plain, require_type, whole_number
from gpuconform.kernel import DeviceObject, Kind


def require_array(array: Any) -> None:
    """Refuse what is not a NumPy array or scalar that a device can read."""
    require_type("array", array, np.ndarray | np.generic | memoryview)
    require_plain("array", np.asarray(array).dtype)


def allocation_size(nbytes: int) -> int:
    """Return a size that fits a ``size_t``. Whether it can be allocated is the driver's to say."""
    if not 0 <= (nbytes := whole_number("nbytes", nbytes)) < 2**64:
        raise InputError(f"cannot allocate {nbytes} bytes")
    return nbytes


class Buffer(DeviceObject, ABC):
    """Device memory, released when the last reference goes or by ``release``."""

    kind = Kind.BUFFER
    nbytes: int

    _origin: "tuple[Buffer, int] | None" = None

    @property
    def origin(self) -> "tuple[Buffer, int]":
        """The allocation that holds this buffer, and the byte at which it starts there."""
        return self._origin or (self, 0)

    def write(self, array: NDArray[Any], offset: int = 0) -> None:
        """Copy an array to a byte offset, in C order. A Fortran-ordered one is refused."""
        require_array(array)
        if not array.flags.c_contiguous and _is_by_columns(array):
            raise InputError(
                "the array is Fortran-ordered, and a buffer has no shape: pass "
                "array.ravel('F') to store it by columns, or array.ravel('C') by rows"
            )
        offset, nbytes = self._range(offset, array.nbytes)
        if nbytes:
            self._write(np.ascontiguousarray(array).reshape(-1).view(np.uint8), offset)

    def read(
        self, dtype: DTypeLike = np.uint8, count: int | None = None, offset: int = 0
    ) -> NDArray[Any]:
        """Return ``count`` elements from a byte offset; by default all that fit."""
        try:
            size = np.dtype(dtype).itemsize or 1
        except (TypeError, ValueError) as error:
            raise InputError(f"dtype is no NumPy type: {error}") from None
        wanted = None if count is None else whole_number("count", count) * size
        offset, nbytes = self._range(offset, wanted)
        # Recycled memory could hold the right answer already.
        array = np.zeros(nbytes // size, dtype)
        self.read_into(array, offset)
        return array

    def read_into(self, array: NDArray[Any], offset: int = 0) -> None:
        """Fill a C-contiguous array from a byte offset."""
        require_type("array", array, np.ndarray)
        require_plain("array", array.dtype)
        if not (array.flags.c_contiguous and array.flags.writeable):
            raise InputError("a buffer can be read only into a writable C-contiguous array")
        offset, nbytes = self._range(offset, array.nbytes)
        if nbytes:
            self._read(array.reshape(-1).view(np.uint8), offset)

    def fill(self, pattern: bytes, offset: int = 0, nbytes: int | None = None) -> None:
        """Repeat a pattern (on CUDA of 1, 2 or 4 bytes) over a range; by default to the end."""
        require_type("pattern", pattern, bytes | bytearray | memoryview | np.ndarray | np.generic)
        offset, nbytes = self._range(offset, nbytes)
        if nbytes:
            self._fill(bytes(memoryview(pattern)), offset, nbytes)

    def copy_from(
        self, source: Self, nbytes: int | None = None, offset: int = 0, source_offset: int = 0
    ) -> None:
        """Copy on the device; by default the rest of ``source``."""
        require_type("source", source, Buffer)
        source_offset, nbytes = source._range(source_offset, nbytes)
        offset, _ = self._range(offset, nbytes)
        if nbytes:
            self._copy(source, nbytes, offset, source_offset)

    def view(self, offset: int, nbytes: int) -> Self:
        """Return a sub-buffer. ``offset`` must be a multiple of the device's ``view_alignment``."""
        offset, nbytes = self._range(offset, nbytes)
        part, (whole, start) = self._view(offset, nbytes), self.origin
        part._origin = whole, start + offset
        return part

    def _range(self, offset: int, nbytes: int | None) -> tuple[int, int]:
        """Return a range that lies within the buffer; with no size, all from the offset."""
        offset = whole_number("offset", offset)
        nbytes = self.nbytes - offset if nbytes is None else whole_number("nbytes", nbytes)
        self._require_range(offset, nbytes)
        return offset, nbytes

    def _require_range(self, offset: int, nbytes: int) -> None:
        if offset < 0 or nbytes < 0 or offset + nbytes > self.nbytes:
            raise InputError(f"{nbytes} bytes at {offset} lie outside a buffer of {self.nbytes}")

    @abstractmethod
    def release(self) -> None: ...

    @abstractmethod
    def _write(self, data: NDArray[np.uint8], offset: int) -> None: ...

    @abstractmethod
    def _read(self, data: NDArray[np.uint8], offset: int) -> None: ...

    @abstractmethod
    def _fill(self, pattern: bytes, offset: int, nbytes: int) -> None: ...

    @abstractmethod
    def _copy(self, source: Self, nbytes: int, offset: int, source_offset: int) -> None: ...

    @abstractmethod
    def _view(self, offset: int, nbytes: int) -> Self: ...


def _is_by_columns(array: NDArray[Any]) -> bool:
    """``a.T`` is as likely meant to be reordered as ``asfortranarray(a)`` is to be kept."""
    steps = [step for step, size in zip(array.strides, array.shape, strict=True) if size > 1]
    return len(steps) > 1 and all(0 < first < second for first, second in pairwise(steps))
