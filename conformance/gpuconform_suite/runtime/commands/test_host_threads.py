"""Several host threads use OpenCL at once. Every call but ``clSetKernelArg`` is thread-safe."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuconform.checks import STANDARD, OpenCLDevice, assert_equal, clause, made_of, pick, sized
from gpuconform_suite.runtime.opencl_work import AFFINE, Work, results_of, shared_program

pytestmark = [STANDARD, clause("OpenCL API, Multiple Host Threads"), made_of(AFFINE)]


def together(count: int, body: Callable[[int], None]) -> None:
    """Call ``body`` in threads that start at one moment. The driver's calls release the GIL."""
    start = threading.Barrier(count)

    def run(number: int) -> None:
        start.wait()
        body(number)

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(run, range(count)))


@pytest.mark.parametrize("shared", ["queue", "context", "device"])
def test_threads_work_on_one(opencl: OpenCLDevice, shared: str) -> None:
    rounds, program = sized(opencl, pick(5, 25, 400), interpreter=5), shared_program(opencl.api)

    def body(number: int) -> None:
        api, own_program = opencl.api, program
        if shared == "context":
            api = api.with_new_queue()
        elif shared == "device":
            api = api.with_new_context()
            own_program = api.build(api.program(AFFINE.text))
        for turn in range(rounds):
            work = Work(api, own_program)
            for step in range(3):
                work.launch(1000 * number + turn + step)
            work.verify()

    together(2 if shared == "device" else 4, body)


def test_threads_build_programs_at_once(opencl: OpenCLDevice) -> None:
    def body(number: int) -> None:
        api = opencl.api.with_new_queue()
        program = api.program("kernel void k(global uint *out) { out[0] = OWN; }")
        assert_equal(results_of(api, api.build(program, f"-DOWN={number}")), [number], "the result")

    together(pick(2, 2, 8), body)
