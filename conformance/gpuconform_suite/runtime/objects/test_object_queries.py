"""Platforms, contexts, queues, buffers and events are made by each call, and say what they are."""

import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pytest

from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import Api, Handle
from gpuconform.checks import (
    OpenCLDevice,
    assert_equal,
    assert_exact,
    clause,
    skip_for,
    sub_case,
)
from gpuconform_suite.shared.opencl import api_of

WORDS = np.arange(1024, dtype=np.uint32)


def expect(api: Api, kind: str, subject: Handle, answers: Mapping[str, int | Handle]) -> None:
    """Ask about an object. Each key of ``answers`` names a constant."""

    def check(name: str, wanted: int | Handle) -> None:
        told = api.number(f"clGet{kind}Info", subject, _PARAMETERS[name])
        if isinstance(wanted, Handle):  # Addresses differ between runs, so no message has one.
            assert_equal(told == wanted.pointer, True, f"{name} is the object that was given")
        else:
            assert_equal(told, wanted, name)

    for name, wanted in answers.items():
        sub_case(name, check, name, wanted)


_PARAMETERS = {
    "context's devices": cl.CONTEXT_DEVICES,
    "queue's context": cl.QUEUE_CONTEXT,
    "queue's device": cl.QUEUE_DEVICE,
    "queue's properties": cl.QUEUE_PROPERTIES,
    "size": cl.MEM_SIZE,
    "offset": cl.MEM_OFFSET,
    "parent": cl.MEM_ASSOCIATED_MEMOBJECT,
    "buffer's context": cl.MEM_CONTEXT,
    "flags": cl.MEM_FLAGS,
    "command": cl.EVENT_COMMAND_TYPE,
    "event's queue": cl.EVENT_COMMAND_QUEUE,
    "event's context": cl.EVENT_CONTEXT,
}


def round_trip(api: Api) -> None:
    assert_exact(api.read(api.buffer(WORDS), np.uint32, WORDS.size), WORDS, "a buffer's contents")


@clause("OpenCL API, Contexts")
def test_context_from_a_type_has_the_device(opencl: OpenCLDevice) -> None:
    api = opencl.api
    kind = api.limit(cl.DEVICE_TYPE) & ~cl.DEVICE_TYPE_DEFAULT
    properties = cl.CONTEXT_PLATFORM, api.platform.pointer, 0
    count = np.zeros(1, np.uint32)
    api.clGetDeviceIDs(api.platform, kind, 0, None, count)
    if count[0] > 1:  # The context would reach devices that the run may not have been given.
        skip_for("a platform on which it is the only device of its type")
    context = api.create("clCreateContextFromType", properties, kind & -kind, None, None)
    expect(api, "Context", context, {"context's devices": api.device})
    told = np.frombuffer(api.query("clGetContextInfo", context, cl.CONTEXT_PROPERTIES), np.uintp)
    assert_equal(tuple(told.tolist()) == properties, True, "the properties are those given")
    round_trip(replace(api, context=context).with_new_queue())


@clause("OpenCL API, Command-Queues")
@pytest.mark.parametrize("call", ["CommandQueue", "CommandQueueWithProperties"])
def test_queue_tells_how_it_was_made(opencl: OpenCLDevice, call: str) -> None:
    api = api_of(opencl, (1, 1) if call == "CommandQueue" else (2, 0))
    profiling = cl.QUEUE_PROFILING_ENABLE
    listed = np.array([cl.QUEUE_PROPERTIES, profiling, 0], np.uint64)
    properties = profiling if call == "CommandQueue" else listed
    queue = api.create(f"clCreate{call}", api.context, api.device, properties)
    answers = {"queue's context": api.context, "queue's device": api.device}
    expect(api, "CommandQueue", queue, {**answers, "queue's properties": profiling})
    round_trip(replace(api, queue=queue))


@clause("OpenCL API, Memory Object Queries")
@pytest.mark.parametrize("call", ["Buffer", "BufferWithProperties"])
def test_buffer_tells_how_it_was_made(opencl: OpenCLDevice, call: str) -> None:
    api = api_of(opencl, (1, 1) if call == "Buffer" else (3, 0))
    flags, offset = cl.MEM_READ_ONLY | cl.MEM_COPY_HOST_PTR, opencl.view_alignment
    words = np.arange(offset // 4 + 16, dtype=np.uint32)
    leading = () if call == "Buffer" else (np.zeros(1, np.uint64),)
    whole = api.create(f"clCreate{call}", api.context, *leading, flags, words.nbytes, words)
    part = api.create("clCreateSubBuffer", whole, 0, cl.BUFFER_CREATE_TYPE_REGION, (offset, 64))
    expect(api, "MemObject", whole, {"flags": flags, "buffer's context": api.context})
    expect(api, "MemObject", part, {"size": 64, "offset": offset, "parent": whole})
    assert_exact(api.read(part, np.uint32, 16), words[-16:], "the sub-buffer's contents")


@clause("OpenCL API, Event Objects")
def test_event_tells_its_command(opencl: OpenCLDevice) -> None:
    api = opencl.api
    event = api.enqueue("clEnqueueCopyBuffer", api.buffer(WORDS), api.buffer(WORDS), 0, 0, 64)
    api.wait(event)
    answers = {"event's queue": api.queue, "event's context": api.context}
    expect(api, "Event", event, {**answers, "command": cl.COMMAND_COPY_BUFFER})


@clause("OpenCL API, Querying Devices")
def test_host_and_device_timers_advance_together(opencl: OpenCLDevice) -> None:
    api = api_of(opencl, (2, 1))
    if not api.number("clGetPlatformInfo", api.platform, cl.PLATFORM_HOST_TIMER_RESOLUTION):
        skip_for("synchronized timers")
    times = np.zeros(5, np.uint64)
    api.clGetDeviceAndHostTimer(api.device, times[0:], times[1:])
    time.sleep(0.02)
    api.clGetHostTimer(api.device, times[2:])
    time.sleep(0.02)
    api.clGetDeviceAndHostTimer(api.device, times[3:], times[4:])
    device_first, first, middle, device_last, last = times.tolist()
    assert_equal(first < middle < last, True, "the host's timer advances")
    assert_equal(device_last - device_first > 20e6, True, "the device's timer advances 20 ms in 40")


@clause("OpenCL API, Getting OpenCL API Extension Function Pointers")
def test_extension_functions_are_found_by_name(opencl: OpenCLDevice) -> None:
    api = api_of(opencl)
    functions = {
        "cl_khr_il_program": "clCreateProgramWithILKHR",
        "cl_khr_command_buffer": "clCreateCommandBufferKHR",
        "cl_khr_suggested_local_work_size": "clGetKernelSuggestedLocalWorkSizeKHR",
        "cl_khr_create_command_queue": "clCreateCommandQueueWithPropertiesKHR",
        "cl_khr_semaphore": "clCreateSemaphoreWithPropertiesKHR",
        "cl_intel_unified_shared_memory": "clDeviceMemAllocINTEL",
    }
    wanted = [name for extension, name in functions.items() if extension in opencl.capabilities]
    found = [
        name
        for name in (*wanted, "clNoSuchFunctionKHR")
        if api.result("clGetExtensionFunctionAddressForPlatform", api.platform, name)
    ]
    assert_equal(found, wanted, "the functions that have an address")
