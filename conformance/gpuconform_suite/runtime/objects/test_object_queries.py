"""What a platform offers beside its devices: contexts by type, timers and extension functions."""

import time
from dataclasses import replace

import numpy as np

from gpuconform.backends.opencl import constants as cl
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
    is_ours = api.number("clGetContextInfo", context, cl.CONTEXT_DEVICES) == api.device.pointer
    sub_case("context's devices", assert_equal, is_ours, True, "its device is the one of that type")
    told = np.frombuffer(api.query("clGetContextInfo", context, cl.CONTEXT_PROPERTIES), np.uintp)
    assert_equal(tuple(told.tolist()) == properties, True, "the properties are those given")
    own = replace(api, context=context).with_new_queue()
    assert_exact(own.read(own.buffer(WORDS), np.uint32, WORDS.size), WORDS, "a buffer's contents")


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
