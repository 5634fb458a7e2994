"""Physical memory keeps its contents wherever, and however often, it is mapped."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pytest

from gpuconform.backends import Buffer
from gpuconform.checks import CudaDevice, assert_equal, assert_exact, clause, made_of, needs
from gpuconform_suite.runtime.cuda_words import COUNT, NBYTES, Words
from gpuconform_suite.shared.advance import SOURCE
from gpuconform_suite.shared.cuda_features import require_attribute

pytestmark = [
    needs("virtual_memory"),
    clause("CUDA Driver API, Virtual Memory Management"),
    made_of(SOURCE),
]

_DESCRIPTOR = "CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR"
_READ_WRITE = "CU_MEM_ACCESS_FLAGS_PROT_READWRITE"


class Pages:
    """Physical allocations of the smallest size, which last as long as the stack."""

    def __init__(self, cuda: CudaDevice, stack: ExitStack, **properties: Any) -> None:
        self._cuda, self._api, self._stack = cuda, cuda.api, stack
        self._location = {"type": "CU_MEM_LOCATION_TYPE_DEVICE", "id": cuda.ordinal}
        properties |= {"type": "CU_MEM_ALLOCATION_TYPE_PINNED", "location": self._location}
        self._properties = cuda.api.struct("CUmemAllocationProp", **properties)
        self.nbytes: int = cuda.api.cuMemGetAllocationGranularity(
            self._properties, "CU_MEM_ALLOC_GRANULARITY_MINIMUM"
        )

    def create(self) -> Any:
        return self.keep(self._api.cuMemCreate(self.nbytes, self._properties, 0))

    def keep(self, handle: Any) -> Any:
        self._stack.callback(self._api.cuMemRelease, handle)
        return handle

    @contextmanager
    def mapped(self, handles: Sequence[Any]) -> Iterator[Buffer]:
        api, total = self._api, len(handles) * self.nbytes
        with ExitStack() as stack:
            base = int(api.cuMemAddressReserve(total, 0, 0, 0))
            stack.callback(api.cuMemAddressFree, base, total)
            for address, handle in zip(
                range(base, base + total, self.nbytes), handles, strict=True
            ):
                api.cuMemMap(address, self.nbytes, 0, handle, 0)
                stack.callback(api.cuMemUnmap, address, self.nbytes)
            access = api.struct("CUmemAccessDesc", location=self._location, flags=_READ_WRITE)
            api.cuMemSetAccess(base, total, [access], 1)
            granted = api.cuMemGetAccess(access.location, base)
            assert_equal(granted, int(access.flags), "the access to a mapping")
            stack.callback(self._cuda.synchronize)
            yield api.buffer_at(base, total)


@pytest.mark.parametrize("kind", ["plain", "rdma"])
def test_mappings_join_alias_and_move(cuda: CudaDevice, kind: str) -> None:
    """NCCL asks for memory that RDMA can reach wherever the GPU has it."""
    if kind == "rdma":
        require_attribute(cuda, "GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED")
    with ExitStack() as stack:
        pages = Pages(cuda, stack, allocFlags={"gpuDirectRDMACapable": int(kind == "rdma")})
        first, second, seam = pages.create(), pages.create(), pages.nbytes - 2048
        with pages.mapped([first, second]) as whole:
            words = Words(cuda, whole.view(seam, NBYTES))
            words.advance(cuda.stream, 1)
            words.verify("the words that lie across two allocations")
            with pages.mapped([second]) as alias:
                assert_exact(alias.read(np.uint32, COUNT - 512), words.expected[512:], "an alias")
        with pages.mapped([second, first]) as whole:
            parts = (
                whole.read(np.uint32, 512, pages.nbytes + seam),
                whole.read(np.uint32, COUNT - 512),
            )
        assert_exact(np.concatenate(parts), words.expected, "the words, mapped in another order")


def test_allocation_is_shared_through_a_descriptor(cuda: CudaDevice) -> None:
    require_attribute(cuda, "HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED")
    with ExitStack() as stack:
        pages = Pages(cuda, stack, requestedHandleTypes=_DESCRIPTOR)
        exported = pages.create()
        descriptor = cuda.api.cuMemExportToShareableHandle(exported, _DESCRIPTOR, 0)
        stack.callback(os.close, descriptor)
        imported = pages.keep(cuda.api.cuMemImportFromShareableHandle(descriptor, _DESCRIPTOR))
        with pages.mapped([exported]) as original, pages.mapped([imported]) as shared:
            words = Words(cuda, shared)
            words.advance(cuda.stream, 1)
            assert_exact(original.read(np.uint32, COUNT), words.expected, "the exporter's view")
