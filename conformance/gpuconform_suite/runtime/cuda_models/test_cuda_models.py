"""Any legal sequence of calls leaves what its model says."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import CuStatus, DriverError
from gpuconform.backends.cuda import libcuda
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    asynchronous,
    clause,
    examples,
    made_of,
    needs,
    skip_for,
)
from gpuconform_suite.runtime.cuda_models import graphs, mappings, order, storage, tensor_maps
from gpuconform_suite.runtime.cuda_words import HOLD_MICROSECONDS
from gpuconform_suite.runtime.programs import CONDITIONS, TENSOR_MAPS
from gpuconform_suite.shared.advance import SOURCE
from gpuconform_suite.shared.cuda_features import (
    require_attribute,
    require_function,
    require_version,
)

pytestmark = STANDARD

_M_PERTURB = -6
_NODES = {
    "child_graphs": ["child"],
    "conditions": ["if", "while", "child"],
    "choices": ["if_else", "switch", "while"],
}


@pytest.fixture
def _poisoned() -> Iterator[None]:
    """Make glibc overwrite what is freed, so that a stale pointer in the driver shows."""
    ctypes.CDLL(None).mallopt(_M_PERTURB, 165)
    yield
    ctypes.CDLL(None).mallopt(_M_PERTURB, 0)


@clause("CUDA Driver API, Event Management")
@made_of(SOURCE)
@asynchronous()
@pytest.mark.usefixtures("_poisoned")
@pytest.mark.parametrize(
    "having",
    [pytest.param(n, marks=[needs("memory_pools")] * ("ordered" in n)) for n in order.ACTIONS],
)
@examples(smoke=3, standard=20, full=300)
@given(data=st.data())
def test_streams_keep_their_order_with(cuda: CudaDevice, having: str, data: st.DataObject) -> None:
    steps = data.draw(order.histories(having))
    gc.disable()  # A callback must not call the driver, as a buffer's finalizer would.
    try:
        order.Streams(cuda).follow(steps)
    finally:
        gc.enable()


@clause("CUDA Driver API, Memory Management")
@pytest.mark.parametrize("of", storage.KINDS)
@examples(smoke=3, standard=25, full=500)
@given(data=st.data())
def test_memory_follows_transfers(cuda: CudaDevice, of: str, data: st.DataObject) -> None:
    if "arrays" in of:
        require_attribute(cuda, "MAXIMUM_TEXTURE2D_WIDTH")
    steps = data.draw(storage.transfers(of))
    with closing(storage.Storage(cuda, "arrays" in of)) as memory:
        for step in steps:
            memory.apply(step)
        memory.verify()


def require_conditions(cuda: CudaDevice, have_several_bodies: bool) -> None:
    require_version(cuda, 12, 8 if have_several_bodies else 4)
    require_function("cuGraphConditionalHandleCreate")
    graph = cuda.api.cuGraphCreate(0)
    try:
        cuda.api.cuGraphConditionalHandleCreate(graph, cuda.api.cuCtxGetCurrent(), 0, 0)
    except DriverError as error:
        if error.status != CuStatus.NOT_SUPPORTED:
            raise
        skip_for("conditional nodes")
    finally:
        cuda.api.cuGraphDestroy(graph)


@clause("CUDA Programming Guide, Conditional Graph Nodes")
@made_of(SOURCE, CONDITIONS)
@pytest.mark.usefixtures("_poisoned")
@pytest.mark.parametrize("having", _NODES)
@examples(smoke=3, standard=20, full=300)
@given(
    data=st.data(),
    steps=st.lists(st.sampled_from(["launch", "update", "instantiate", "hold"]), max_size=5),
)
def test_nested_graph_follows_its_tree(
    cuda: CudaDevice, having: str, data: st.DataObject, steps: list[str]
) -> None:
    """It is launched, updated and replaced with launches pending, and outlives its source."""
    if having != "child_graphs":
        require_conditions(cuda, having == "choices")
    api, tree, model = cuda.api, data.draw(graphs.trees(_NODES[having])), graphs.Graphs(cuda)
    instance, salt = None, 0
    for step in ("instantiate", "launch", *steps, "launch"):
        if step == "launch":
            api.cuGraphLaunch(instance, cuda.stream)
            model.interpret(tree, salt)
        elif step == "hold":
            libcuda.delay(int(cuda.stream), HOLD_MICROSECONDS)
        else:
            graph = model.build(tree, salt := salt + 1)
            if step == "update":
                api.cuGraphExecUpdate(instance, graph)
            else:
                if instance:
                    api.cuGraphExecDestroy(instance)
                instance = api.cuGraphInstantiate(graph, 0)
            api.cuGraphDestroy(graph)
    api.cuGraphExecDestroy(instance)
    for number, words in enumerate(model.words):
        words.verify(f"the words of buffer {number}")


@needs("virtual_memory")
@clause("CUDA Driver API, Virtual Memory Management")
@made_of(SOURCE)
@pytest.mark.parametrize("having", mappings.ACTIONS)
@examples(smoke=3, standard=15, full=300)
@given(data=st.data())
def test_mappings_show_their_allocations(
    cuda: CudaDevice, having: str, data: st.DataObject
) -> None:
    if "retain" in mappings.ACTIONS[having]:
        require_function("cuMemRetainAllocationHandle")
    steps = data.draw(mappings.histories(having))
    mappings.Mappings(cuda).follow(steps)


@clause("CUDA Driver API, cuTensorMapEncodeTiled")
@made_of(TENSOR_MAPS)
@pytest.mark.parametrize("how", ["loaded", "stored", "gathered_by_im2col"])
@examples(smoke=5, standard=60, full=2000)
@given(data=st.data())
def test_box_of_a_tensor_map_is(cuda: CudaDevice, how: str, data: st.DataObject) -> None:
    require_attribute(cuda, "TENSOR_MAP_ACCESS_SUPPORTED")
    require_function("cuTensorMapEncodeTiled")
    tiles = tensor_maps.columns() if "im2col" in how else tensor_maps.tiles(how == "stored")
    tensor_maps.transfer(cuda, data.draw(tiles), how == "stored")
