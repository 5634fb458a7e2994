"""Graphs that are built node by node, changed after instantiation, and own their memory."""

import ctypes
from typing import Any

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import Buffer
from gpuconform.backends.cuda import libcuda
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    assert_equal,
    assert_exact,
    asynchronous,
    clause,
    examples,
    made_of,
    needs,
)
from gpuconform_suite.runtime import cuda_words
from gpuconform_suite.runtime.cuda_words import COUNT, HOLD_MICROSECONDS, NBYTES, SHAPE, Words
from gpuconform_suite.shared.advance import SOURCE

pytestmark = [clause("CUDA Driver API, Graph Management"), made_of(SOURCE)]


class Chain:
    """A graph in which each node depends on the one before."""

    def __init__(self, cuda: CudaDevice) -> None:
        self._cuda = cuda
        self.graph = cuda.api.cuGraphCreate(0)
        self.nodes: list[Any] = []

    def add(self, kind: str, *arguments: Any) -> Any:
        before = self.nodes[-1:]
        add_node = getattr(self._cuda.api, f"cuGraphAdd{kind}Node")
        self.nodes.append(add_node(self.graph, before, len(before), *arguments))
        return self.nodes[-1]

    def add_advance(self, target: Buffer, source: Buffer, increment: int) -> Any:
        packed = cuda_words.advance_arguments(self._cuda, target, source, increment)
        return self.add("Kernel", kernel_node(self._cuda, packed.address))


def kernel_node(cuda: CudaDevice, arguments: int) -> Any:
    fields = {"func": cuda_words.advance_function(cuda), "kernelParams": arguments}
    return cuda.api.struct("CUDA_KERNEL_NODE_PARAMS", **fields, **cuda_words.dimensions(SHAPE))


@pytest.mark.parametrize("origin", ["built", "cloned"])
def test_graph_runs_each_kind_of_node_in_order(cuda: CudaDevice, origin: str) -> None:
    api, context = cuda.api, cuda.api.cuCtxGetCurrent()
    filled, words = cuda.allocate(NBYTES), cuda.allocate(NBYTES)
    staged = cuda.runtime.pinned(NBYTES).view(np.uint32)
    fill = {"dst": filled, "value": 0x12345678, "elementSize": 4, "width": COUNT, "height": 1}
    copy = {"WidthInBytes": NBYTES, "Height": 1, "Depth": 1} | dict[str, Any](
        srcMemoryType="CU_MEMORYTYPE_DEVICE",
        srcDevice=words,
        srcPitch=NBYTES,
        srcHeight=1,
        dstMemoryType="CU_MEMORYTYPE_HOST",
        dstHost=staged.ctypes.data,
        dstPitch=NBYTES,
        dstHeight=1,
    )
    stir = ctypes.cast(ctypes.CDLL(None).rand_r, ctypes.c_void_p).value
    chain, child = Chain(cuda), Chain(cuda)
    child.add_advance(words, words, 2)
    chain.add("Memset", api.struct("CUDA_MEMSET_NODE_PARAMS", **fill), context)
    chain.add_advance(words, filled, 1)
    chain.add("Empty")
    chain.add("ChildGraph", child.graph)
    chain.add("Memcpy", api.struct("CUDA_MEMCPY3D", **copy), context)
    chain.add("Host", api.struct("CUDA_HOST_NODE_PARAMS", fn=stir, userData=staged.ctypes.data))
    graph = api.cuGraphClone(chain.graph) if origin == "cloned" else chain.graph
    assert_equal(api.cuGraphGetNodes(graph)[1], len(chain.nodes), "the number of nodes")
    instance = api.cuGraphInstantiate(graph, 0)
    for each in {int(graph), int(chain.graph), int(child.graph)}:
        api.cuGraphDestroy(each)
    api.cuGraphUpload(instance, cuda.stream)
    expected = cuda_words.advanced(cuda_words.advanced(np.full(COUNT, 0x12345678, np.uint32), 1), 2)
    cuda_words.stir(expected)
    for _ in range(3):
        staged[:] = 0
        filled.fill(b"\0")
        api.cuGraphLaunch(instance, cuda.stream)
        cuda.synchronize()
        assert_exact(staged, expected, "what the graph left on the host")
    api.cuGraphExecDestroy(instance)


@asynchronous()
def test_change_of_a_node_affects_only_later_launches(cuda: CudaDevice) -> None:
    """The stream is held up, so that launches are pending at each change and at the end."""
    api, words, chain = cuda.api, Words(cuda), Chain(cuda)
    changed = chain.add_advance(words.buffer, words.buffer, 0)
    optional = chain.add_advance(words.buffer, words.buffer, 99)
    instance = api.cuGraphInstantiate(chain.graph, 0)
    libcuda.delay(int(cuda.stream), HOLD_MICROSECONDS)
    for turn in range(1, 9):
        packed, is_enabled = words.arguments(turn), turn % 3 != 0
        api.cuGraphExecKernelNodeSetParams(instance, changed, kernel_node(cuda, packed.address))
        api.cuGraphNodeSetEnabled(instance, optional, is_enabled)
        api.cuGraphLaunch(instance, cuda.stream)
        words.expect(turn)
        if is_enabled:
            words.expect(99)
    api.cuGraphExecDestroy(instance)
    words.verify("the words after eight launches, each with other parameters")
    api.cuGraphDestroy(chain.graph)


@needs("memory_pools")
@clause("CUDA Programming Guide, Graph Memory Nodes")
def test_graph_allocates_and_frees_at_each_launch(cuda: CudaDevice) -> None:
    api, words, chain = cuda.api, Words(cuda), Chain(cuda)
    location = {"type": "CU_MEM_LOCATION_TYPE_DEVICE", "id": cuda.ordinal}
    pool = {"allocType": "CU_MEM_ALLOCATION_TYPE_PINNED", "location": location}
    for increment in (1, 3):  # The second allocation may reuse the first one's memory.
        request = api.struct("CUDA_MEM_ALLOC_NODE_PARAMS", poolProps=pool, bytesize=NBYTES)
        chain.add("MemAlloc", request)
        scratch = api.buffer_at(request.dptr, NBYTES)
        chain.add_advance(scratch, words.buffer, increment)
        chain.add_advance(words.buffer, scratch, increment + 1)
        chain.add("MemFree", scratch)
    instance = api.cuGraphInstantiate(chain.graph, 0)
    for _ in range(3):
        for _ in range(2):
            api.cuGraphLaunch(instance, cuda.stream)
            for increment in (1, 2, 3, 4):
                words.expect(increment)
        words.verify("the words that passed through the graph's own memory")
        api.cuDeviceGraphMemTrim(cuda.handle)
    api.cuGraphExecDestroy(instance)
    api.cuGraphDestroy(chain.graph)


# A kernel node's target, source and increment. Odd nodes are switched, and the others changed.
_NODES = st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(1, 99))
_ACTIONS = st.sampled_from(["launch", "change", "launch", "change", "instantiate", "hold"])


@STANDARD
@examples(smoke=3, standard=20, full=300)
@given(
    nodes=st.lists(_NODES, min_size=1, max_size=6),
    steps=st.lists(st.tuples(_ACTIONS, st.integers(0, 1), st.integers(0, 5), _NODES), max_size=16),
)
def test_instances_of_a_graph_follow_their_own_changes(
    cuda: CudaDevice, nodes: list[tuple[int, int, int]], steps: list[Any]
) -> None:
    """Two instances are launched, changed and replaced in any order, with launches pending."""
    api, chain, words = cuda.api, Chain(cuda), [Words(cuda, seed=seed) for seed in range(3)]
    for target, source, increment in nodes:
        chain.add_advance(words[target].buffer, words[source].buffer, increment)
    instances = [api.cuGraphInstantiate(chain.graph, 0) for _ in range(2)]
    models = [dict(enumerate(nodes)) for _ in instances]
    endings = [("launch", which, 0, nodes[0]) for which in range(2)]
    for action, which, place, node in (*steps, *endings):
        instance, model, at = instances[which], models[which], place % len(nodes)
        if action == "launch":
            api.cuGraphLaunch(instance, cuda.stream)
            for _, (target, source, increment) in sorted(model.items()):
                words[target].expected = cuda_words.advanced(words[source].expected, increment)
        elif action == "hold":
            libcuda.delay(int(cuda.stream), HOLD_MICROSECONDS)
        elif action == "instantiate":
            api.cuGraphExecDestroy(instance)
            instances[which] = api.cuGraphInstantiate(chain.graph, 0)
            models[which] = dict(enumerate(nodes))
        elif at % 2:
            api.cuGraphNodeSetEnabled(instance, chain.nodes[at], at not in model)
            models[which] = dict(model.items() ^ {(at, nodes[at])})
        else:
            model[at], buffers = node, [words[each].buffer for each in node[:2]]
            packed = cuda_words.advance_arguments(cuda, buffers[0], buffers[1], node[2])
            changed = kernel_node(cuda, packed.address)
            api.cuGraphExecKernelNodeSetParams(instance, chain.nodes[at], changed)
    for instance in instances:
        api.cuGraphExecDestroy(instance)
    api.cuGraphDestroy(chain.graph)
    for number, each in enumerate(words):
        each.verify(f"the words of buffer {number}")
