"""Several host threads use OpenCL at once. Every call but ``clSetKernelArg`` is thread-safe."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import cast

import pytest

from gpuconform.backends import DriverError
from gpuconform.checks import (
    STANDARD,
    NonconformanceError,
    OpenCLDevice,
    assert_equal,
    clause,
    current_device,
    made_of,
    pick,
    sized,
)
from gpuconform.checks.isolated import Isolated
from gpuconform.checks.known import known_issue
from gpuconform_suite.shared.opencl_work import AFFINE, Work, results_of, shared_program

pytestmark = [STANDARD, clause("OpenCL API, Multiple Host Threads"), made_of(AFFINE)]

_TRIES_OF_A_KNOWN_RACE = 500


def together(count: int, body: Callable[[int], None]) -> None:
    """Call ``body`` in threads that start at one moment. The driver's calls release the GIL."""
    start = threading.Barrier(count)

    def run(number: int) -> None:
        start.wait()
        body(number)

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(run, range(count)))


def require_no_race(trial: Callable[[], None]) -> None:
    """A known race is provoked in another process until it shows, so every run fails alike."""
    race = NonconformanceError("race", "threads end in a crash, a hang, an error or a wrong result")
    if not known_issue(None, race):
        trial()
        return
    with Isolated() as process:
        try:
            for _ in range(_TRIES_OF_A_KNOWN_RACE):
                process.call(trial, seconds=10)
        except (NonconformanceError, DriverError):
            raise race from None


def work_in_threads(shared: str) -> None:
    opencl = cast(OpenCLDevice, current_device())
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


def build_in_threads() -> None:
    opencl = cast(OpenCLDevice, current_device())

    def body(number: int) -> None:
        api = opencl.api.with_new_queue()
        program = api.program("kernel void k(global uint *out) { out[0] = OWN; }")
        assert_equal(results_of(api, api.build(program, f"-DOWN={number}")), [number], "the result")

    together(pick(2, 2, 8), body)


@pytest.mark.parametrize("shared", ["queue", "context", "device"])
def test_threads_work_on_one(opencl: OpenCLDevice, shared: str) -> None:
    require_no_race(partial(work_in_threads, shared))


def test_threads_build_programs_at_once(opencl: OpenCLDevice) -> None:
    require_no_race(build_in_threads)
