"""Commands run in the order that their streams, events and barriers give them."""

from collections.abc import Callable
from contextlib import ExitStack

import pytest
from hypothesis import example, given

from gpuconform.backends import KernelDevice
from gpuconform.backends.runtime import runtime_of
from gpuconform.checks import OpenCLDevice, asynchronous, clause, examples, made_of, skip_for
from gpuconform.checks.typed import OpenCLStream
from gpuconform_suite.concurrency.workbench import (
    BUFFERS,
    Command,
    Workbench,
    enqueue_with_events,
    long_script,
    scripts,
)
from gpuconform_suite.shared.advance import SOURCE

pytestmark = [
    asynchronous(),
    clause(
        "OpenCL API, Execution Model: Synchronization",
        cuda="CUDA Programming Guide, Asynchronous Concurrent Execution",
    ),
    examples(smoke=3, standard=25, full=400),
    made_of(SOURCE, long_script),
]


@example(script=long_script())
@given(script=scripts())
def test_one_stream_runs_in_order(device: KernelDevice, script: list[Command]) -> None:
    bench = Workbench(device, script)
    with runtime_of(device).stream() as stream, stream.held():
        for step in range(len(script)):
            bench.enqueue(stream, step)
    bench.expect_one_pass()
    bench.verify()


@example(script=long_script())
@given(script=scripts())
def test_events_order_several_streams(device: KernelDevice, script: list[Command]) -> None:
    bench = Workbench(device, script)
    with ExitStack() as stack:
        streams = [stack.enter_context(runtime_of(device).stream()) for _ in range(BUFFERS)]
        with streams[script[0].stream].held():
            enqueue_with_events(bench, streams)
    bench.expect_one_pass()
    bench.verify()


def wait_lists(bench: Workbench, stream: OpenCLStream) -> None:
    enqueue_with_events(bench, [stream])


def barriers(bench: Workbench, stream: OpenCLStream) -> None:
    for step in range(len(bench.script)):
        bench.enqueue(stream, step)
        stream.barrier()


def markers(bench: Workbench, stream: OpenCLStream) -> None:
    for step in range(len(bench.script)):
        bench.enqueue(stream, step)
        stream.marker()
        stream.wait_for(stream.mark())


@pytest.mark.parametrize("means", [wait_lists, barriers, markers])
@example(script=long_script())
@given(script=scripts())
def test_out_of_order_queue_is_ordered_by(
    opencl: OpenCLDevice, means: Callable[[Workbench, OpenCLStream], None], script: list[Command]
) -> None:
    stream = opencl.runtime.out_of_order_stream() or skip_for("out-of-order queues")
    bench = Workbench(opencl, script)
    with stream, stream.held():
        means(bench, stream)
    bench.expect_one_pass()
    bench.verify()
