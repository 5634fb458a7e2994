"""A CUDA graph does what its captured commands would, at each launch and after an update."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import pytest
from hypothesis import example, given

from gpuconform.backends.runtime import Stream
from gpuconform.checks import CudaDevice, backends, clause, examples, made_of
from gpuconform_suite.concurrency.workbench import (
    Command,
    Workbench,
    enqueue_with_events,
    long_script,
    scripts,
)
from gpuconform_suite.shared.advance import SOURCE

pytestmark = [
    backends("cuda"),
    clause("CUDA Programming Guide, CUDA Graphs"),
    examples(smoke=5, standard=40, full=400),
    made_of(SOURCE, long_script),
]


def fork_and_join(bench: Workbench, streams: Sequence[Stream]) -> None:
    origin, *others = streams
    fork = origin.mark()
    for stream in others:
        stream.wait_for(fork)
    enqueue_with_events(bench, streams)
    origin.wait_for(*(stream.mark() for stream in others))


@pytest.mark.parametrize("stream_count", [1, 3], ids=["chain", "branches"])
@example(script=long_script())
@given(script=scripts())
def test_graph_repeats_its_commands(
    cuda: CudaDevice, stream_count: int, script: list[Command]
) -> None:
    runtime, bench = cuda.runtime, Workbench(cuda, script)
    with ExitStack() as stack:
        streams = [stack.enter_context(runtime.stream()) for _ in range(stream_count)]
        graph = streams[0].capture(partial(fork_and_join, bench, streams))
        streams[0].finish()
        bench.verify()  # Capturing runs nothing.
        for _ in range(3):
            graph.launch()
            bench.expect_one_pass()
    bench.verify()


def test_updated_graph_takes_the_new_arguments(cuda: CudaDevice) -> None:
    bench = Workbench(cuda, [Command("kernel", step % 3) for step in range(7)])
    with cuda.runtime.stream() as stream:
        enqueue = partial(fork_and_join, bench, [stream])
        graph = stream.capture(enqueue)
        for salt in range(4):
            bench.salt = salt
            graph.update(enqueue)
            graph.launch()
            stream.finish()
            bench.expect_one_pass()
    bench.verify()
