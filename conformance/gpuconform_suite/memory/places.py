"""The kinds of memory that an operation can read or change."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuconform.backends import Buffer, KernelDevice
from gpuconform.backends.runtime import Bytes, Memory, runtime_of
from gpuconform.checks import CudaDevice, OpenCLDevice, assert_exact
from gpuconform_suite.memory.patterns import Pattern, addressed, inlaid, inverted

_CHUNK = 2**19
_BACKGROUND = addressed(1)
# In units of the alignment: small, odd, and either side of a page and of 64 KiB.
_SUB_BUFFER_ORIGINS = (1, 2, 0, 3, 32, 33, 513)


@dataclass
class Place:
    """``memory`` is what an operation is given. We look through ``whole``, which holds it."""

    memory: Memory
    whole: Memory
    start: int = 0

    def paint(self, pattern: Pattern) -> None:
        for start, count in self._chunks():
            if isinstance(self.whole, Buffer):
                self.whole.write(pattern(start, count), start)
            else:
                self.whole[start : start + count] = pattern(start, count)

    def verify(self, pattern: Pattern, what: str) -> None:
        for start, count in self._chunks():
            where = f"{what}, counting from byte {start}" if start else what
            assert_exact(self._read(start, count), pattern(start, count), where)

    @contextmanager
    def changed_to(self, data: Pattern, offset: int, nbytes: int, what: str) -> Iterator[None]:
        """Require the block to put ``data`` in a range, and to touch nothing around it."""
        self.paint(inlaid(_BACKGROUND, inverted(data), self.start + offset, nbytes))
        yield
        self.verify(inlaid(_BACKGROUND, data, self.start + offset, nbytes), what)

    def release(self) -> None:
        """Do not wait for the last reference: a kernel keeps its arguments."""
        if isinstance(self.whole, Buffer):
            self.whole.release()

    def _read(self, start: int, count: int) -> Bytes:
        if isinstance(self.whole, Buffer):
            return self.whole.read(np.uint8, count, start)
        return self.whole[start : start + count]

    def _chunks(self) -> Iterator[tuple[int, int]]:
        for start in range(0, self.whole.nbytes, _CHUNK):
            yield start, min(_CHUNK, self.whole.nbytes - start)


Kind = Callable[[Any, int], Place]
"""It takes a device, which for some kinds must be of one backend, and a size."""


def pageable(device: KernelDevice, nbytes: int) -> Place:
    return _plain(np.empty(nbytes, np.uint8))


def pinned(device: KernelDevice, nbytes: int) -> Place:
    return _plain(runtime_of(device).pinned(nbytes))


def buffer(device: KernelDevice, nbytes: int) -> Place:
    return _plain(device.allocate(nbytes))


def sub_buffer(device: KernelDevice, nbytes: int) -> Place:
    origin = device.view_alignment * _SUB_BUFFER_ORIGINS[nbytes % len(_SUB_BUFFER_ORIGINS)]
    parent = device.allocate(origin + nbytes + device.view_alignment)
    return Place(parent.view(origin, nbytes), parent, origin)


def host_backed(device: OpenCLDevice, nbytes: int) -> Place:
    """Return an OpenCL buffer that uses memory of ours."""
    return _plain(device.runtime.buffer_from(np.zeros(nbytes, np.uint8), "USE_HOST_PTR"))


def managed(device: CudaDevice, nbytes: int) -> Place:
    """Return CUDA managed memory, which we look at from the host with no copy."""
    return Place(*device.runtime.managed(nbytes))


def _plain(memory: Memory) -> Place:
    return Place(memory, memory)
