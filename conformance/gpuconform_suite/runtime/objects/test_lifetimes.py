"""Objects last while they are in use or retained, go when they are not, and may be many."""

from ctypes import c_void_p

import numpy as np
import pytest

from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import Handle
from gpuconform.checks import (
    STANDARD,
    OpenCLDevice,
    assert_equal,
    assert_exact,
    clause,
    made_of,
    needs,
    pick,
    sized,
)
from gpuconform_suite.shared.opencl import api_of
from gpuconform_suite.shared.opencl_work import (
    AFFINE,
    COUNT,
    Callback,
    Work,
    complete,
    final_status,
    shared_program,
    user_event,
)

pytestmark = [clause("OpenCL API, Glossary: Reference Count"), made_of(AFFINE)]

COUNTS = {
    "Context": cl.CONTEXT_REFERENCE_COUNT,
    "CommandQueue": cl.QUEUE_REFERENCE_COUNT,
    "MemObject": cl.MEM_REFERENCE_COUNT,
    "Program": cl.PROGRAM_REFERENCE_COUNT,
    "Kernel": cl.KERNEL_REFERENCE_COUNT,
    "Event": cl.EVENT_REFERENCE_COUNT,
}


@pytest.mark.parametrize("kind", [*COUNTS, pytest.param("Device", marks=needs("sub_devices"))])
def test_references_are_counted_for(opencl: OpenCLDevice, kind: str) -> None:
    api = opencl.api
    part = opencl.sub_device() if kind == "Device" else opencl
    program = shared_program(api)
    handle = {
        "Context": lambda: api.with_new_context().context,
        "CommandQueue": lambda: api.with_new_queue().queue,
        "MemObject": lambda: api.buffer(np.zeros(4)),
        "Program": lambda: api.program(AFFINE.text),
        "Kernel": lambda: api.kernel(program, "affine"),
        "Event": lambda: user_event(api),
        "Device": lambda: part.api.device,
    }[kind]()
    asked = f"clGet{kind}Info", handle, COUNTS.get(kind, cl.DEVICE_REFERENCE_COUNT)
    counts = [api.number(*asked)]
    for call in ("clRetain", "clRelease"):
        api.call(call + kind, handle)
        counts.append(api.number(*asked))
    if kind == "Event":
        complete(api, handle)
    assert_equal([count - counts[0] for count in counts], [0, 1, 0], "the changes in the count")


@STANDARD
@pytest.mark.parametrize("kind", COUNTS)
def test_command_survives_the_release_of_its(opencl: OpenCLDevice, kind: str) -> None:
    api = opencl.api.with_new_context() if kind == "Context" else opencl.api.with_new_queue()
    is_own = kind in ("Context", "Program")
    program = api.build(api.program(AFFINE.text)) if is_own else shared_program(opencl.api)
    work, opened, results = Work(api, program), user_event(api), np.zeros(COUNT, np.uint32)
    launched = work.launch(after=[opened])
    read = api.enqueue("clEnqueueReadBuffer", work.buffer, False, 0, results.nbytes, results)
    used = api.context, api.queue, work.buffer, program, work.kernel, launched
    released = dict(zip(COUNTS, used, strict=True))[kind]
    if kind == "CommandQueue":  # Its release flushes it, and may wait for its commands.
        complete(api, opened)
    released.release()
    newcomers = [opencl.api.buffer(np.zeros(COUNT, np.uint32)) for _ in range(8)]
    if kind != "CommandQueue":
        complete(api, opened)
        api.clFlush(api.queue)
    assert_equal(final_status(api, read), cl.COMPLETE, "the status of the last command")
    assert_exact(results, work.expected, "the results")
    for buffer in newcomers:
        assert_exact(opencl.api.read(buffer, np.uint32, COUNT), 0, "a buffer made meanwhile")


@pytest.mark.parametrize("kind", ["MemObject", "Context"])
def test_destructors_run_in_reverse_for(opencl: OpenCLDevice, kind: str) -> None:
    api = api_of(opencl, (3, 0) if kind == "Context" else (1, 1))
    handle = api.with_new_context().context if kind == "Context" else api.buffer(np.zeros(4))
    callback = Callback(c_void_p, c_void_p, look=lambda _, data: data)
    for number in (1, 2, 3):
        api.call(f"clSet{kind}DestructorCallback", handle, callback, number)
    api.call(f"clRetain{kind}", handle)
    api.call(f"clRelease{kind}", handle)
    callback.require_silent("a destructor ran while a reference remained")
    handle.release()
    assert_equal([callback.next("a destructor") for _ in range(3)], [3, 2, 1], "their order")


@STANDARD
@clause("OpenCL API, Copying Kernel Objects")
def test_cloned_kernel_has_arguments_of_its_own(opencl: OpenCLDevice) -> None:
    api = api_of(opencl, (2, 1))
    first, second = Work(api), Work(api)
    api.set_arguments(first.kernel, first.buffer, np.uint32(5))
    clone = api.create("clCloneKernel", first.kernel)
    api.execute(first.kernel, COUNT, second.buffer, np.uint32(9))
    api.execute(clone, COUNT)
    for work, addend in ((first, 5), (second, 9)):
        work.expected = 3 * work.expected + addend
        work.verify()


def crowd(device: OpenCLDevice, most: int) -> int:
    return sized(device, pick(most // 20, most, 4 * most), emulator=most // 20)


def test_thousands_of_buffers_keep_their_contents(opencl: OpenCLDevice) -> None:
    api, count = opencl.api, crowd(opencl, 4000)
    buffers = [api.buffer(np.full(1 + at % 50, at, np.uint32)) for at in range(count)]
    lasts = np.zeros(count, np.uint32)
    for at, buffer in enumerate(buffers):
        api.enqueue("clEnqueueReadBuffer", buffer, False, 4 * (at % 50), 4, lasts[at:])
    api.clFinish(api.queue)
    assert_exact(lasts, np.arange(count), "the last word of each buffer")


def test_thousands_of_kernels_and_events_stay_apart(opencl: OpenCLDevice) -> None:
    api, work = opencl.api, Work(opencl.api)
    kernels = [api.kernel(shared_program(api), "affine") for _ in range(crowd(opencl, 2000))]
    for addend, kernel in enumerate(kernels):
        api.set_arguments(kernel, work.buffer, np.uint32(addend))
        work.expected = 3 * work.expected + addend
    events: list[Handle] = []
    for kernel in kernels:
        events.append(api.launch(kernel, COUNT, after=events[-1:]))
    api.clWaitForEvents(len(events), events)
    assert_exact(np.array(list(map(api.status, events))), cl.COMPLETE, "the statuses")
    work.verify()
