"""Events call their callbacks, pass failures on, and order the oldest kinds of command."""

from contextlib import ExitStack
from ctypes import c_int, c_uint32, c_void_p

import numpy as np
import pytest

from gpuconform.backends import ClStatus
from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import Api, Handle
from gpuconform.checks import (
    STANDARD,
    NonconformanceError,
    OpenCLDevice,
    assert_equal,
    assert_exact,
    asynchronous,
    clause,
    made_of,
    refused_with,
    skip_for,
    sub_case,
)
from gpuconform_suite.shared.foreseen import patience
from gpuconform_suite.shared.opencl import api_of
from gpuconform_suite.shared.opencl_work import (
    AFFINE,
    Callback,
    Work,
    complete,
    final_status,
    holding,
    shared_program,
    user_event,
)

pytestmark = [clause("OpenCL API, Event Objects"), made_of(AFFINE)]

FAILURE = -5
STATES = {"submitted": cl.SUBMITTED, "running": cl.RUNNING, "complete": cl.COMPLETE}


def watch(api: Api, event: Handle, state: int = cl.COMPLETE) -> Callback:
    """Register a callback, which records the status that it is given."""
    callback = Callback(c_void_p, c_int, c_void_p, look=lambda _, status, __: status)
    api.clSetEventCallback(event, state, callback, None)
    return callback


@pytest.mark.parametrize("state", STATES)
def test_event_callback_runs_once_at(opencl: OpenCLDevice, state: str) -> None:
    api = api_of(opencl, (1, 1) if state == "complete" else (2, 0))
    work, opened = Work(api), user_event(api)
    event = work.launch(after=[opened])
    callbacks = [watch(api, event, STATES[state]) for _ in range(3)]
    with holding(api, opened):
        if state != "submitted":
            callbacks[0].require_silent("the callback ran while its command still had to wait")
    work.verify()

    def check(callback: Callback) -> None:
        status = callback.next("the callback of a finished command", seconds=5)
        assert_equal(0 <= status <= STATES[state], True, f"status {status} is as far as {state}")
        callback.require_silent("the callback ran twice")

    for callback in callbacks:
        sub_case("set beforehand", check, callback)
    sub_case("set afterwards", check, watch(api, event, STATES[state]))


def test_event_callback_sees_results_and_outlives_the_event(opencl: OpenCLDevice) -> None:
    api, work = opencl.api, Work(opencl.api)
    results = np.zeros_like(work.expected)
    callback = Callback(c_void_p, c_int, c_void_p, look=lambda *given: (results.copy(), given[2]))
    opened = user_event(api)
    work.launch(after=[opened])
    event = api.enqueue("clEnqueueReadBuffer", work.buffer, False, 0, results.nbytes, results)
    with holding(api, opened):
        api.clSetEventCallback(event, cl.COMPLETE, callback, 1234)
        event.release()
    api.clFinish(api.queue)
    seen, data = callback.next("the callback of a released event")
    assert_equal(data, 1234, "the callback's data")
    assert_exact(seen, work.expected, "the results that the callback saw")


def test_event_callback_may_start_other_work(opencl: OpenCLDevice) -> None:
    api = opencl.api
    first, second = Work(api), Work(api.with_new_queue(), shared_program(api))
    opened = user_event(api)
    second.launch(after=[opened])
    callback = Callback(c_void_p, c_int, c_void_p, look=lambda *_: complete(api, opened))
    api.clSetEventCallback(first.launch(), cl.COMPLETE, callback, None)
    first.verify()
    callback.next("an event's callback")
    second.verify()


@STANDARD
@pytest.mark.parametrize("subject", ["user_event", "waiting_command"])
def test_callback_runs_on_the_failure_of(opencl: OpenCLDevice, subject: str) -> None:
    api = api_of(opencl).with_new_context()  # A failure may leave its context unusable.
    failing = event = user_event(api)
    if subject == "waiting_command":
        event = api.enqueue("clEnqueueMarkerWithWaitList", after=[failing])
    callback = watch(api, event)
    with holding(api, failing, FAILURE):
        callback.require_silent("the callback ran before its event had ended")
    seconds = patience(3, NonconformanceError("not-called", ""))
    if (status := callback.next("the callback of a failed event", seconds)) >= 0:
        raise NonconformanceError("wrong-status", f"the callback was given {status}, not an error")


@STANDARD
def test_failed_event_ends_the_commands_that_wait(opencl: OpenCLDevice) -> None:
    api = api_of(opencl).with_new_context()
    buffer, target = api.buffer(np.ones(4, np.uint32)), np.zeros(4, np.uint32)
    failing = user_event(api)
    read = api.enqueue("clEnqueueReadBuffer", buffer, False, 0, 16, target, after=[failing])
    with holding(api, failing, FAILURE):
        assert_equal(api.status(read) > cl.COMPLETE, True, "the command waits")
    assert_equal(api.status(failing), FAILURE, "the status of the user event")
    status = final_status(api, read)
    assert_equal(status < 0, True, f"the waiting command's status, {status}, is an error")
    with refused_with(ClStatus.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST):
        api.clWaitForEvents(1, [read])
    assert_exact(target, 0, "the target of a read that must not have run")


@STANDARD
@clause("OpenCL API, Markers, Barriers and Waiting for Events")
@pytest.mark.parametrize("call", ["Barrier", "BarrierWithWaitList", "Marker", "WaitForEvents"])
@asynchronous()
def test_later_command_is_held_by(opencl: OpenCLDevice, call: str) -> None:
    api = api_of(opencl)
    unordered = api.limit(cl.DEVICE_QUEUE_PROPERTIES) & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
    work = Work(api.with_new_queue(unordered), shared_program(api))
    queue, pointer = work.api.queue, np.zeros(1, np.uintp)
    opened = user_event(api)
    first = work.launch(1, [opened])
    arguments: dict[str, tuple[object, ...]] = {
        "Barrier": (),
        "BarrierWithWaitList": (0, None, None),
        "Marker": (pointer,),
        "WaitForEvents": (1, [first]),
    }
    with ExitStack() as on_failure:  # Releasing the queue may wait for the first command.
        on_failure.callback(complete, api, opened)
        api.call(f"clEnqueue{call}", queue, *arguments[call])
        second = work.launch(2, [Handle(int(pointer[0]), "Event")] if call == "Marker" else [])
        on_failure.pop_all()
    with holding(work.api, opened):
        early = api.status(second) == cl.COMPLETE
    api.clFinish(queue)
    assert_equal(early, False, "the later command ran first")
    work.verify()


@STANDARD
@clause("OpenCL API, Executing Kernels")
def test_task_is_one_work_item(opencl: OpenCLDevice) -> None:
    work = Work(opencl.api)
    work.api.set_arguments(work.kernel, work.buffer, np.uint32(7))
    work.api.run("clEnqueueTask", work.kernel)
    work.expected[0] = 7
    work.verify()


@STANDARD
@clause("OpenCL API, Executing Kernels")
def test_native_kernel_is_given_its_buffer(opencl: OpenCLDevice) -> None:
    def store(block: int) -> None:
        address = c_void_p.from_address(block).value or 0
        c_uint32.from_address(address + 4).value = c_uint32.from_address(block + 8).value

    api, work = opencl.api, Work(opencl.api)
    if not api.limit(cl.DEVICE_EXECUTION_CAPABILITIES) & cl.EXEC_NATIVE_KERNEL:
        skip_for("native kernels")
    block = np.array([work.buffer.pointer, 99], np.uint64)
    function = Callback(c_void_p, look=store)
    api.run("clEnqueueNativeKernel", function, block, block.nbytes, 1, [work.buffer], [block])
    work.expected[1] = 99
    work.verify()
