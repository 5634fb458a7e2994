"""Physical memory keeps its contents wherever, and however often, it is mapped."""

import os
from contextlib import ExitStack

import numpy as np
import pytest

from gpuconform.checks import CudaDevice, assert_equal, assert_exact, clause, made_of, needs
from gpuconform_suite.runtime.cuda_words import COUNT, NBYTES, Words
from gpuconform_suite.shared.advance import SOURCE
from gpuconform_suite.shared.cuda_features import require_attribute
from gpuconform_suite.shared.cuda_pages import DESCRIPTOR, READ_WRITE, Pages

pytestmark = [
    needs("virtual_memory"),
    clause("CUDA Driver API, Virtual Memory Management"),
    made_of(SOURCE),
]


@pytest.mark.parametrize("kind", ["plain", "rdma"])
def test_mappings_join_alias_and_move(cuda: CudaDevice, kind: str) -> None:
    """NCCL asks for memory that RDMA can reach wherever the GPU has it."""
    if kind == "rdma":
        require_attribute(cuda, "GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED")
    with ExitStack() as stack:
        pages = Pages(cuda, stack, allocFlags={"gpuDirectRDMACapable": int(kind == "rdma")})
        first, second, seam = pages.create(), pages.create(), pages.nbytes - 2048
        with pages.mapped([first, second]) as whole:
            granted = int(cuda.api.constant(READ_WRITE))
            assert_equal(pages.access_to(whole), granted, "the access to a mapping")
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
        pages = Pages(cuda, stack, requestedHandleTypes=DESCRIPTOR)
        exported = pages.create()
        descriptor = cuda.api.cuMemExportToShareableHandle(exported, DESCRIPTOR, 0)
        stack.callback(os.close, descriptor)
        imported = pages.keep(cuda.api.cuMemImportFromShareableHandle(descriptor, DESCRIPTOR))
        with pages.mapped([exported]) as original, pages.mapped([imported]) as shared:
            words = Words(cuda, shared)
            words.advance(cuda.stream, 1)
            assert_exact(original.read(np.uint32, COUNT), words.expected, "the exporter's view")
