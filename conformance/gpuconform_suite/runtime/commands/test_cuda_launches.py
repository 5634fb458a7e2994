"""Cooperative and cluster launches, occupancy, and ordering between blocks."""

from typing import Any

import numpy as np
import pytest

from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    Guarded,
    assert_exact,
    clause,
    invalid_input,
    made_of,
    needs,
    pick,
    refused_with,
    sized,
    skip_for,
)
from gpuconform.device import Dim3, Launch, divide_ceil
from gpuconform_suite.runtime.cuda_words import COUNT, SHAPE, Words, dimensions
from gpuconform_suite.runtime.programs import BLOCKS, CLUSTERS
from gpuconform_suite.shared.advance import SOURCE

_THREADS = 64
_PATIENCE = 2**20  # Polls of global memory: about half a second.
_TOO_LARGE = 720
_ORDERINGS = ("device_fence", "system_fence", "acquire_release")


def configuration(cuda: CudaDevice, shape: Launch, attribute: str, **value: Any) -> Any:
    attrs = [
        cuda.api.struct("CUlaunchAttribute", id=f"CU_LAUNCH_ATTRIBUTE_{attribute}", value=value)
    ]
    fields = {**dimensions(shape), "hStream": cuda.stream, "attrs": attrs, "numAttrs": 1}
    return cuda.api.struct("CUlaunchConfig", **fields)


def resident_blocks(cuda: CudaDevice) -> int:
    function = cuda.kernel(BLOCKS, "meet").handle
    each: int = cuda.api.cuOccupancyMaxActiveBlocksPerMultiprocessor(function, _THREADS, 0)
    return each * cuda.attributes["MULTIPROCESSOR_COUNT"]


def meet(cuda: CudaDevice, blocks: int, patience: int, route: str = "function") -> Guarded:
    api, function = cuda.api, cuda.kernel(BLOCKS, "meet").handle
    shape, seen = Launch(Dim3(blocks), Dim3(_THREADS)), Guarded(cuda, np.uint32, blocks)
    slots, arrived = (cuda.upload(np.zeros(count, np.uint32)) for count in (blocks, 1))
    packed = api.pack(seen.buffer, slots, arrived, np.uint32(patience))
    if route == "attribute":
        request = configuration(cuda, shape, "COOPERATIVE", cooperative=1)
        api.cuLaunchKernelEx(request, function, packed.address, 0)
    else:
        sides = *shape.blocks, *shape.threads
        api.cuLaunchCooperativeKernel(function, *sides, 0, cuda.stream, packed.address)
    cuda.synchronize()
    return seen


@needs("cooperative_launch")
@clause("CUDA Driver API, cuLaunchCooperativeKernel")
@made_of(BLOCKS)
@pytest.mark.parametrize("route", ["function", "attribute"])
def test_cooperative_blocks_are_resident_together(cuda: CudaDevice, route: str) -> None:
    blocks = sized(cuda, resident_blocks(cuda), interpreter=1)
    seen = meet(cuda, blocks, _PATIENCE, route).read()
    assert_exact(seen, np.roll(np.arange(blocks) + 1, -1), "what each block saw of the next")


@STANDARD
@invalid_input()
@needs("cooperative_launch")
@clause("CUDA Driver API, cuLaunchCooperativeKernel")
@made_of(BLOCKS)
def test_oversized_cooperative_launch_is_refused(cuda: CudaDevice) -> None:
    blocks = 2 * resident_blocks(cuda)
    with refused_with(_TOO_LARGE):
        meet(cuda, blocks, patience=0)


@needs("clusters")
@clause("CUDA Programming Guide, Distributed Shared Memory")
@made_of(CLUSTERS)
@pytest.mark.parametrize("size", [2, 4, 8])
def test_cluster_reads_its_blocks_shared_memory(cuda: CudaDevice, size: int) -> None:
    api, function = cuda.api, cuda.kernel(CLUSTERS, "pass_round").handle
    size, clusters = sized(cuda, (size, 100), interpreter=(1, 2))
    shape = Launch(Dim3(clusters * size), Dim3(_THREADS))
    plain = api.struct("CUlaunchConfig", **dimensions(shape))
    if size > api.cuOccupancyMaxPotentialClusterSize(function, plain):
        skip_for(f"clusters of {size} blocks")
    out = Guarded(cuda, np.uint32, (clusters, size, _THREADS))
    packed = api.pack(out.buffer)
    request = configuration(
        cuda, shape, "CLUSTER_DIMENSION", clusterDim={"x": size, "y": 1, "z": 1}
    )
    api.cuLaunchKernelEx(request, function, packed.address, 0)
    written = np.arange(clusters * size * _THREADS).reshape(out.shape) * 3 + 1
    assert_exact(out.read(), np.roll(written, -1, axis=1), "the next block's words")


@clause("CUDA Driver API, cuLaunchKernelEx")
@made_of(SOURCE)
def test_launch_with_a_priority_keeps_stream_order(cuda: CudaDevice) -> None:
    words = Words(cuda)
    for turn, priority in enumerate(cuda.api.cuCtxGetStreamPriorityRange() * 4):
        request, packed = (
            configuration(cuda, SHAPE, "PRIORITY", priority=priority),
            words.arguments(turn),
        )
        cuda.api.cuLaunchKernelEx(request, words.function, packed.address, 0)
        words.expect(turn)
    words.verify("the words after launches of the least and the greatest priority")


@clause("CUDA Driver API, Occupancy")
@made_of(SOURCE)
def test_occupancy_fits_the_multiprocessor(cuda: CudaDevice) -> None:
    api, words, limits = cuda.api, Words(cuda), cuda.attributes
    for threads, shared in [(32, 0), (256, 0), (1024, 0), (32, 2**15)]:
        blocks = api.cuOccupancyMaxActiveBlocksPerMultiprocessor(words.function, threads, shared)
        most = min(
            limits["MAX_THREADS_PER_MULTIPROCESSOR"] // threads,
            limits["MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"] // max(shared, 1),
        )
        assert 1 <= blocks <= most, (
            f"{blocks} blocks of {threads} threads and {shared} shared bytes are said to fit, "
            f"where there is room for 1 to {most}"
        )
    _blocks, threads = api.cuOccupancyMaxPotentialBlockSize(words.function, None, 0, 0)
    assert threads > 0, "no block size is proposed"
    shape = Launch(Dim3(divide_ceil(COUNT, threads)), Dim3(threads))
    api.launch(words.function, shape, cuda.stream, words.arguments(1))
    words.expect(1)
    words.verify("the words after a launch with the proposed block size")


@clause("PTX ISA, Memory Consistency Model")
@made_of(BLOCKS)
@pytest.mark.parametrize("ordering", _ORDERINGS)
def test_last_block_sees_what_the_others_wrote(cuda: CudaDevice, ordering: str) -> None:
    if ordering == "acquire_release" and cuda.capability < (7, 0):
        skip_for("acquire and release")
    blocks, launches = sized(cuda, (1024, pick(10, 200, 2000)), interpreter=(4, 2))
    kernel, shape = cuda.kernel(BLOCKS, "gather"), Launch(Dim3(blocks), Dim3(_THREADS))
    rows, tickets = cuda.allocate(4 * blocks * _THREADS), cuda.allocate(4)
    columns = np.arange(1, blocks * _THREADS + 1).reshape(blocks, _THREADS).sum(axis=0)
    sums = Guarded(cuda, np.uint32, _THREADS)
    for salt in range(1, 2 * launches, 2):
        tickets.fill(b"\0")
        scalars = np.uint32(_ORDERINGS.index(ordering)), np.uint32(salt)
        kernel.launch(shape, sums.buffer, rows, tickets, *scalars)
        assert_exact(sums.read(), columns * salt % 2**32, "the sums of all blocks' rows")
