"""Not one of thousands of launches, copies or fills is lost, reordered or corrupted."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from gpuconform.backends import KernelDevice
from gpuconform.backends.runtime import runtime_of
from gpuconform.checks import Guarded, assert_exact, clause, made_of, note, pick, sized, sub_case
from gpuconform.device import Dim3, Launch
from gpuconform_suite.shared.advance import MULTIPLIER, SOURCE, Advance
from gpuconform_suite.stability.programs import GROUP, MIX

pytestmark = [
    clause("OpenCL API, Command-Queues", cuda="CUDA Programming Guide, Streams"),
    made_of(SOURCE, MIX),
]

T = TypeVar("T")
_INCREMENT_ARGUMENT = 4
_TRANSFERS_AT_ONCE = 250


def in_time(repeats: Iterable[T]) -> Iterator[T]:
    """Stop well short of the watchdog, so that a slow machine is not taken for a stalled driver."""
    deadline = time.monotonic() + pick(10, 30, 900)
    for repeat in repeats:
        yield repeat
        if time.monotonic() > deadline:
            note("repeats", "cut short, as the device is slow or the machine busy")
            return


def batches(total: int) -> Iterator[range]:
    """Split the repeats into runs with no wait inside, from single ones to thousands."""
    done, length = 0, 1
    while done < total:
        yield range(done, min(done + length, total))
        done, length = done + length, 1 if length >= 4096 else 2 * length


def test_every_launch_counts(device: KernelDevice) -> None:
    """Each launch has its own argument, and updates the last one's result one to one."""
    count, total = sized(device, (150, pick(20_000, 140_000, 1_100_000)), interpreter=(3, 300))
    words = np.arange(count, dtype=np.uint32)
    kernel, state = device.kernel(SOURCE, "advance"), Guarded.holding(device, words)
    work = Advance(count)
    kernel.set_arguments(state.buffer, state.buffer, *map(np.uint32, work))
    shape = work.shape(kernel)
    for batch in in_time(batches(total)):
        added = 0
        for number in batch:
            kernel.set_argument(_INCREMENT_ARGUMENT, np.uint32(number))
            kernel.enqueue(shape)
            added = (added * MULTIPLIER + number) % 2**32
        words = Advance(count, len(batch), increment=0).result(words) + np.uint32(added)
        assert_exact(state.read(), words, f"the state after launches {batch[0]} to {batch[-1]}")


def test_long_loop_runs_to_its_end(device: KernelDevice) -> None:
    words = np.arange(3, dtype=np.uint32)

    def check(rounds: int) -> None:
        work, state = Advance(words.size, rounds), Guarded.holding(device, words)
        work.run(device.kernel(SOURCE, "advance"), state.buffer, state.buffer)
        assert_exact(state.read(), work.result(words), f"the result of a loop of {rounds} turns")

    for rounds in sized(device, [1001, 2**16 + 1, 2**22 + 1], interpreter=[1001]):
        sub_case(f"{rounds} turns", check, rounds)


def test_float_kernel_repeats_bit_for_bit(device: KernelDevice) -> None:
    kernel = device.kernel(MIX, "mix_floats")
    groups, total = sized(device, (4, pick(2_500, 20_000, 300_000)), interpreter=(1, 30))
    launch = Launch(Dim3(groups), Dim3(min(GROUP, kernel.group_size_limit)))
    items = launch.global_size.x
    inputs = device.upload(np.random.default_rng(0).uniform(-8, 8, items).astype(np.float32))
    first = None
    for batch in in_time(batches(total)):
        out = Guarded(device, np.float32, (len(batch), items))
        kernel.set_arguments(out.buffer, inputs, np.uint32(0))
        for row in range(len(batch)):
            kernel.set_argument(2, np.uint32(row))
            kernel.enqueue(launch)
        results = out.read()
        first = results[0] if first is None else first
        assert_exact(results, first, f"[launch - {batch[0]}, item] against the first launch")


def test_every_transfer_arrives(device: KernelDevice) -> None:
    """Each row is written, copied, partly filled and read, by four commands of its own."""
    runtime, generator = runtime_of(device), np.random.default_rng(0)
    width, filled = 520, 64
    sent, received = (runtime.pinned(_TRANSFERS_AT_ONCE * width) for _ in range(2))
    first, second = device.allocate(sent.size), device.allocate(sent.size)
    with runtime.stream() as stream:
        for done in in_time(range(0, pick(5_000, 35_000, 300_000), _TRANSFERS_AT_ONCE)):
            sent[:] = generator.integers(256, None, sent.size, np.uint8)
            pattern = generator.bytes(4)
            for start in range(0, sent.size, width):
                stream.copy(first, sent, width, start, start)
                stream.copy(second, first, width, start, start)
                stream.fill(second, pattern, start, filled)
                stream.copy(received, second, width, start, start)
            stream.finish()
            expected = sent.reshape(-1, width).copy()
            expected[:, :filled] = np.resize(np.frombuffer(pattern, np.uint8), filled)
            assert_exact(received.reshape(-1, width), expected, f"[round - {done}, byte]")


def test_every_round_trip_through_a_new_buffer_is_right(device: KernelDevice) -> None:
    """The everyday sequence: allocate, write, launch, read with a wait, release."""
    kernel, generator = device.kernel(SOURCE, "advance"), np.random.default_rng(0)
    for number in in_time(range(sized(device, pick(1_100, 10_000, 100_000), interpreter=50))):
        words = generator.integers(2**32, None, 1 + number % 200, np.uint32)
        work = Advance(words.size, increment=number)
        buffer = device.upload(words)
        work.run(kernel, buffer, buffer)
        assert_exact(buffer.read(np.uint32), work.result(words), f"round trip {number}")
        buffer.release()
