"""Each check passes on PoCL, and fails once a kernel or a call beneath it is weakened."""

import re
from dataclasses import replace

import numpy as np
import pytest

from gpuconform.backends.opencl.runtime import OpenCLRuntime
from gpuconform.backends.opencl.stream import OpenCLEvent, OpenCLStream, Timestamps
from gpuconform.checks import NonconformanceError
from gpuconform_suite.concurrency import (
    barriers,
    test_barriers,
    test_blocking,
    test_timestamps,
    test_waiting,
)
from gpuconform_suite.concurrency.atomic_operations import OPENCL_32
from gpuconform_suite.concurrency.atomic_trials import Trial
from gpuconform_suite.shared.advance import MULTIPLIER, Advance


def test_the_closed_form_of_advance_is_its_loop():
    word = 7
    for _ in range(1000):
        word = (word * MULTIPLIER + 12345) % 2**32
    assert Advance(1, 1000, 12345).result(np.array([7], np.uint32)) == [word]


@pytest.mark.parametrize(
    ("oracle", "number"),
    [(barriers.rotate_values, 0), (barriers.one_cell, 3), (barriers.reverse_in_global, 7)],
)
def test_one_missing_barrier_is_caught(opencl, monkeypatch, oracle, number):
    test_barriers.test_barrier(opencl, oracle, test_barriers.ODD)
    text = barriers.SOURCE.text
    start, end = list(re.finditer(r"barrier\(CLK.*\)", text))[number].span()
    monkeypatch.setattr(
        barriers, "SOURCE", replace(barriers.SOURCE, text=text[:start] + text[end:])
    )
    with pytest.raises(NonconformanceError):
        test_barriers.test_barrier(opencl, oracle, test_barriers.ODD)


def test_an_atomic_that_returns_the_new_value_is_caught(opencl):
    text = OPENCL_32.source.text.replace("atomic_inc(cell)", "atomic_inc(cell) + 1")
    kernel = opencl.kernel(replace(OPENCL_32.source, text=text), "atomics")
    Trial(kernel, "dec", np.dtype("int32"), in_local=False).check_alone()
    with pytest.raises(NonconformanceError, match="what inc returned"):
        Trial(kernel, "inc", np.dtype("int32"), in_local=False).check_alone()


@pytest.mark.parametrize("operation", ["add", "inc", "xor", "xchg", "max", "or"])
def test_one_lost_update_is_caught(opencl, monkeypatch, operation):
    trial = Trial(opencl.kernel(OPENCL_32.source, "atomics"), operation, np.dtype("uint32"), False)
    trial.check_contended(groups=4, steps=4, seed=0)
    real = trial._run

    def both_see_one_value(*arguments):
        outcome = real(*arguments)
        outcome.returned[1, 9] = outcome.returned[1, 100]
        return outcome

    monkeypatch.setattr(trial, "_run", both_see_one_value)
    with pytest.raises(NonconformanceError, match="an update was lost"):
        trial.check_contended(groups=4, steps=4, seed=0)


def test_an_atomic_that_rarely_does_nothing_is_caught_by_its_sums(opencl):
    rare = "operand % 1009 ? atomic_add(cell, operand) : *cell"
    text = OPENCL_32.source.text.replace("atomic_add(cell, operand)", rare)
    kernel = opencl.kernel(replace(OPENCL_32.source, text=text), "atomics")
    Trial(kernel, "min", np.dtype("int32"), in_local=False).check_sustained(0.02)
    with pytest.raises(NonconformanceError, match="an update was lost"):
        Trial(kernel, "add", np.dtype("int32"), in_local=False).check_sustained(0.02)


def test_a_wait_list_cut_to_its_first_event_is_caught(opencl, monkeypatch):
    test_waiting.test_command_waits_for_another_stream(opencl, "fill")
    real = OpenCLStream.wait_for
    monkeypatch.setattr(OpenCLStream, "wait_for", lambda stream, *events: real(stream, events[0]))
    monkeypatch.setattr(test_waiting, "_TIME_TO_OVERTAKE", 0.1)
    with pytest.raises(NonconformanceError):
        test_waiting.test_command_waits_for_another_stream(opencl, "fill")


def test_a_blocking_read_that_does_not_block_is_caught(opencl, monkeypatch):
    test_blocking.test_blocking_read_returns_with_the_data(opencl, "range")
    monkeypatch.setattr(OpenCLRuntime, "blocking_stream", OpenCLRuntime.stream)
    with pytest.raises(NonconformanceError, match="just after a blocking read"):
        test_blocking.test_blocking_read_returns_with_the_data(opencl, "range")


@pytest.mark.parametrize("rate", [0.5, 2.0])
def test_a_clock_at_the_wrong_rate_is_caught(opencl, monkeypatch, rate):
    test_timestamps.test_event_clock_keeps_pace_with_the_host(opencl)
    real = OpenCLEvent.timestamps
    monkeypatch.setattr(
        OpenCLEvent, "timestamps", lambda event: Timestamps(*(rate * at for at in real(event)))
    )
    with pytest.raises(NonconformanceError, match="by the host's clock"):
        test_timestamps.test_event_clock_keeps_pace_with_the_host(opencl)
