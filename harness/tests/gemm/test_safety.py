"""The libraries refuse what they cannot do right, and threads may share their objects."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpuconform.device import Dim3, Launch, calculate_dimensionality, divide_ceil, validate_launch
from gpuconform.errors import InputError
from gpuconform.gemm import Gemm, GemmError, GemmProblem, Operand, blas, types
from gpuconform.gemm.library import load_library
from gpuconform.gemm.workload import read_workload
from gpuconform.kernel import LocalMemory
from gpuconform.loader import MultiKernelLoaderSpec, Source, compress_ptx, decompress_ptx
from gpuconform.rnn import Attributes, KernelPool, Layer, Step

STORE = Source("KERNEL void store(GLOBAL uint *out, uint word) { out[0] = word; }")
ONE = Launch(Dim3(1), Dim3(1))
SQUARE = GemmProblem(types.FLOAT, 8, 8, 8)


@pytest.fixture(scope="module")
def handle(opencl):
    return Gemm(opencl)


def test_numpy_sizes_do_not_overflow_the_bounds_check(opencl, handle):
    problem = GemmProblem(types.FLOAT, *np.int32([65536, 65536, 65536]))
    assert problem.flops == 2**49
    with pytest.raises(GemmError, match="spans elements"):
        handle.plan(problem).run(*(opencl.allocate(64) for _ in range(3)))
    with pytest.raises(InputError, match="outside a buffer"):
        opencl.allocate(64).fill(b"\0", np.int32(2**31 - 4), np.int32(8))


def test_threads_may_share_a_plan_and_a_handle(opencl, handle):
    plan, identity = handle.plan(SQUARE), opencl.upload(np.eye(8, dtype=np.float32))

    def wrong_results(number):
        a, wrong = opencl.upload(np.full((8, 8), number, np.float32)), 0
        for turn in range(60):
            c = opencl.upload(np.zeros((8, 8), np.float32))
            (plan if turn % 2 else handle.plan(SQUARE)).run(a, identity, c)
            wrong += bool((c.read(np.float32) != number).any())
        return wrong

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert sum(pool.map(wrong_results, range(1, 5))) == 0
    finally:
        sys.setswitchinterval(interval)


def test_an_output_that_overlaps_an_input_is_refused(opencl, handle):
    plan, other, whole = handle.plan(SQUARE), opencl.allocate(256), opencl.allocate(4096)
    inner = whole.view(opencl.view_alignment, 256)
    for a, b, d in [
        (whole, other, whole),
        (other, Operand(whole, 63), whole),
        (whole, other, inner),
    ]:
        with pytest.raises(GemmError, match=r"the output overlaps [AB]"):
            plan.run(a, b, d)
    with pytest.raises(GemmError, match="overlaps C"):
        handle.plan(GemmProblem(types.FLOAT, 8, 8, 8, beta=1)).run(
            other, other, Operand(whole, 1), whole
        )
    with pytest.raises(GemmError, match="batches overlap"):
        handle.plan(GemmProblem(types.FLOAT, 2, 2, 2, batch=2, stride_c=3)).run(other, other, whole)


def test_blocks_of_one_matrix_do_not_overlap(opencl, handle):
    matrix = np.random.default_rng(0).integers(-3, 4, (16, 16)).astype(np.float32)
    buffer = opencl.upload(matrix.ravel("F"))
    update = GemmProblem(types.FLOAT, 8, 8, 8, lda=16, ldb=16, ldc=16, alpha=-1, beta=1)
    handle.plan(update).run(Operand(buffer, 8), Operand(buffer, 128), Operand(buffer, 136))
    matrix[8:, 8:] -= matrix[8:, :8] @ matrix[:8, 8:]
    assert np.array_equal(buffer.read(np.float32).reshape(16, 16).T, matrix)


def test_an_empty_group_and_foreign_byte_orders_are_refused(opencl):
    kernel, out, swapped = opencl.kernel(STORE, "store"), opencl.allocate(4), np.ones(1, ">u4")
    for call in (
        lambda: kernel.launch_over(1, out, np.uint32(1), group=0),
        lambda: kernel.launch(ONE, out, swapped),
        lambda: opencl.upload(swapped),
        lambda: out.write(swapped),
        lambda: out.read(">u4"),
        lambda: opencl.upload(np.array([None])),
    ):
        with pytest.raises(InputError):
            call()


def sound_calls(device, handle):
    """Each public call, with arguments that it accepts."""
    kernel, word = device.kernel(STORE, "store"), np.ones(1, np.uint32)
    a, b, c = (device.allocate(256) for _ in range(3))
    weights, gates = np.zeros((2, 6), np.float32), np.zeros((1, 6), np.float32)
    layer = Layer(Attributes.gru(2), weights, weights, gates[0])
    pool = KernelPool.reference()
    return [
        (device.allocate, 4),
        (device.upload, word),
        (device.kernel, STORE, "store"),
        (device.load, device.spec_for(STORE, "store")),
        (a.write, word, 0),
        (a.read, np.uint32, 1, 0),
        (a.read_into, word, 0),
        (a.fill, b"1", 0, 4),
        (a.copy_from, b, 4, 0, 0),
        (a.view, 0, 4),
        (kernel.launch, ONE, a, np.uint32(1)),
        (kernel.launch_over, 1, a, np.uint32(1)),
        (kernel.set_argument, 1, np.uint32(1)),
        (lambda *sides: kernel.enqueue(Launch(*sides)), Dim3(1), Dim3(1)),
        (lambda x: kernel.enqueue(Launch(Dim3(x), Dim3(1))), 1),
        (validate_launch, device.description, ONE),
        (calculate_dimensionality, device.description, 5, 2),
        (divide_ceil, 5, 2),
        (LocalMemory, 4),
        (Source, "text", ["-w"]),
        (MultiKernelLoaderSpec, "name", 1, ["-w"]),
        (lambda ptx: MultiKernelLoaderSpec("k").add_cuda_ptx_in_memory(ptx), "ptx"),
        (lambda path: MultiKernelLoaderSpec("k").add_cuda_ptx_on_disk(path), "k.ptx"),
        (compress_ptx, "ptx"),
        (decompress_ptx, compress_ptx("ptx"), 100),
        (lambda *fields: handle.plan(GemmProblem(*fields)), types.FLOAT, 8, 8, 8, 111, 111, 8),
        (Gemm, device, None),
        (handle.plan, SQUARE, None),
        (handle.plan(SQUARE).run, a, b, c),
        (lambda *fields: handle.plan(SQUARE).run(a, b, Operand(*fields)), c, 0),
        (blas.gemm, handle, SQUARE, 1, a, b, 0, c),
        (blas.gemm_ex, handle, SQUARE, 1, a, b, 1, c, c),
        (load_library, handle.libraries[0].folder),
        (
            lambda path: read_workload(path),
            handle.libraries[0].folder / "../../shapes/deepbench-gemm.csv",
        ),
        (KernelPool.on, device),
        (KernelPool.host, 1),
        (Attributes.gru, 2, "sigmoid"),
        (Layer, layer.attributes, weights, weights, gates[0]),
        (pool.load, layer),
        (pool.load(layer).run, np.zeros((1, 1, 2), np.float32), None),
        (pool.get(layer.attributes).run, Step.GRU_FIRST, gates),
    ]


@pytest.mark.parametrize(
    "wrong", [object(), 1.5, [1.5], "wrong", None], ids=lambda x: type(x).__name__
)
def test_an_argument_of_a_wrong_type_is_an_input_error(opencl, handle, wrong):
    """Some of these values are right in some places. None may give another exception."""
    escaped, refused = [], 0
    for function, *arguments in sound_calls(opencl, handle):
        function(*arguments)
        for place in range(len(arguments)):
            if function == opencl.kernel and place == 1 and wrong == "wrong":
                continue  # A kernel that the program lacks is the driver's to refuse.
            if wrong is None and getattr(function, "__self__", None) is opencl.kernel(
                STORE, "store"
            ):
                continue  # A null pointer is a valid argument, which this kernel would follow.
            try:
                function(*arguments[:place], wrong, *arguments[place + 1 :])
            except InputError:
                refused += 1
            except Exception as error:
                escaped.append(f"{function.__qualname__}[{place}]: {error!r}")
    assert not escaped, "\n".join(escaped)
    assert refused > 50
