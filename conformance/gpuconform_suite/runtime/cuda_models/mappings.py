"""Physical allocations that are mapped, aliased, protected and released in any order.

The model holds the words at both ends of each allocation, where an address is next to another's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from gpuconform.checks import CudaDevice, assert_equal, assert_exact
from gpuconform_suite.runtime import cuda_words
from gpuconform_suite.runtime.cuda_words import COUNT, NBYTES, SHAPE

Step = tuple[str, int, int]
_SLOTS, _HANDLES = 4, 3
_READ, _READ_WRITE = "CU_MEM_ACCESS_FLAGS_PROT_READ", "CU_MEM_ACCESS_FLAGS_PROT_READWRITE"
ACTIONS = {
    "aliases": ("advance", "map", "advance", "map", "unmap", "replace"),
    "seams_and_protection": ("advance", "map", "straddle", "map", "protect", "retain", "replace"),
}


def histories(having: str) -> st.SearchStrategy[list[Step]]:
    slot = st.integers(0, _SLOTS - 1)
    step = st.tuples(st.sampled_from(ACTIONS[having]), slot, slot)
    return st.lists(step, min_size=1, max_size=8) | st.lists(step, min_size=12, max_size=25)


@dataclass
class _Allocation:
    handle: Any
    ends: NDArray[np.uint32] | None = None
    """Its first words and its last, once they have been written."""


class Mappings:
    def __init__(self, cuda: CudaDevice) -> None:
        self._cuda, self._api, self._rng = cuda, cuda.api, np.random.default_rng(0)
        self._here = {"type": "CU_MEM_LOCATION_TYPE_DEVICE", "id": cuda.ordinal}
        self._properties = cuda.api.struct(
            "CUmemAllocationProp", type="CU_MEM_ALLOCATION_TYPE_PINNED", location=self._here
        )
        self._size = cuda.api.cuMemGetAllocationGranularity(
            self._properties, "CU_MEM_ALLOC_GRANULARITY_MINIMUM"
        )
        self._base = int(cuda.api.cuMemAddressReserve(_SLOTS * self._size, 0, 0, 0))
        self._allocations = [self._create() for _ in range(_HANDLES)]
        self._mapped: dict[int, _Allocation] = {}
        self._read_only: set[int] = set()

    def follow(self, steps: Sequence[Step]) -> None:
        try:
            for action, slot, other in (("map", 0, 0), ("map", 1, 1), *steps):
                getattr(self, f"_{action}")(slot, other)
            for slot in self._mapped:
                self._verify(slot)
        finally:
            self._cuda.synchronize()
            for slot in self._mapped:
                self._api.cuMemUnmap(self._start(slot), self._size)
            for allocation in self._allocations:
                self._api.cuMemRelease(allocation.handle)
            self._api.cuMemAddressFree(self._base, _SLOTS * self._size)

    def _create(self) -> _Allocation:
        return _Allocation(self._api.cuMemCreate(self._size, self._properties, 0))

    def _start(self, slot: int) -> int:
        return int(self._base + slot * self._size)

    def _end(self, slot: int, which: int) -> Any:
        return self._api.buffer_at(self._start(slot) + which * (self._size - NBYTES), NBYTES)

    def _words(self, slot: int) -> NDArray[np.uint32]:
        ends = self._mapped[slot].ends
        assert ends is not None
        return ends

    def _is_writable(self, slot: int) -> bool:
        return slot in self._mapped and slot not in self._read_only

    def _verify(self, slot: int) -> None:
        found = [self._end(slot, which).read(np.uint32) for which in (0, 1)]
        assert_exact(np.array(found), self._words(slot), f"the ends of mapping {slot}")

    def _map(self, slot: int, which: int) -> None:
        self._unmap(slot, 0)
        allocation = self._allocations[which % _HANDLES]
        self._api.cuMemMap(self._start(slot), self._size, 0, allocation.handle, 0)
        self._mapped[slot] = allocation
        self._grant(slot, _READ_WRITE)
        if allocation.ends is None:
            allocation.ends = self._rng.integers(0, 2**32, (2, COUNT), np.uint32)
            for end, words in enumerate(allocation.ends):
                self._end(slot, end).write(words)

    def _unmap(self, slot: int, _: int) -> None:
        if slot in self._mapped:
            self._verify(slot)
            self._api.cuMemUnmap(self._start(slot), self._size)
            del self._mapped[slot]

    def _grant(self, slot: int, flags: str) -> None:
        access = self._api.struct("CUmemAccessDesc", location=self._here, flags=flags)
        self._api.cuMemSetAccess(self._start(slot), self._size, [access], 1)
        granted = self._api.cuMemGetAccess(access.location, self._start(slot))
        assert_equal(granted, int(access.flags), f"the access to mapping {slot}")
        self._read_only = self._read_only - {slot} | ({slot} if flags == _READ else set())

    def _protect(self, slot: int, _: int) -> None:
        if slot in self._mapped:
            self._cuda.synchronize()
            self._grant(slot, _READ if self._is_writable(slot) else _READ_WRITE)

    def _replace(self, _: int, which: int) -> None:
        """Its mappings keep the memory alive, so the new allocation must not get the same."""
        self._api.cuMemRelease(self._allocations[which % _HANDLES].handle)
        self._allocations[which % _HANDLES] = self._create()

    def _retain(self, slot: int, which: int) -> None:
        if slot in self._mapped:
            handle = self._api.cuMemRetainAllocationHandle(self._start(slot) + 100)
            self._api.cuMemRelease(self._allocations[which % _HANDLES].handle)
            self._allocations[which % _HANDLES] = _Allocation(handle, self._words(slot))

    def _launch(self, target: Any, source: Any) -> None:
        packed = cuda_words.advance_arguments(self._cuda, target, source, 1)
        self._api.launch(cuda_words.advance_function(self._cuda), SHAPE, self._cuda.stream, packed)

    def _advance(self, slot: int, source: int) -> None:
        """It reads one end and writes the other, so that no kernel meets an alias."""
        if self._is_writable(slot) and source in self._mapped:
            end = (slot + source) % 2
            self._launch(self._end(slot, end), self._end(source, 1 - end))
            self._words(slot)[end] = cuda_words.advanced(self._words(source)[1 - end], 1)

    def _straddle(self, slot: int, _: int) -> None:
        if self._is_writable(slot) and self._is_writable(slot + 1):
            seam = self._api.buffer_at(self._start(slot + 1) - NBYTES // 2, NBYTES)
            self._launch(seam, seam)
            for half in (
                self._words(slot)[1, COUNT // 2 :],
                self._words(slot + 1)[0, : COUNT // 2],
            ):
                half[:] = cuda_words.advanced(half, 1)
