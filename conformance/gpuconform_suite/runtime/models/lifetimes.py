"""Objects made, retained, used and released in any order that the standard allows."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import Api, Handle
from gpuconform.checks import assert_equal, assert_exact
from gpuconform.checks.export import is_exporting
from gpuconform_suite.shared.opencl_work import AFFINE, COUNT, shared_program

Step = tuple[str, ...]
"""An action, the object that it makes or acts on, such as ``Kernel3``, and those that it needs."""

_MADE_FROM = {
    "CommandQueue": ("Context", "Device"),
    "MemObject": ("Context",),
    "Program": ("Context", "Device"),
    "Kernel": ("Program",),
    "Event": ("CommandQueue", "Kernel", "MemObject"),
    "View": ("MemObject",),
}
# How an object names one that it keeps alive, and the kind of that.
_KEEPS = {
    "CommandQueue": [(cl.QUEUE_CONTEXT, "Context"), (cl.QUEUE_DEVICE, "Device")],
    "MemObject": [(cl.MEM_CONTEXT, "Context")],
    "View": [(cl.MEM_CONTEXT, "Context"), (cl.MEM_ASSOCIATED_MEMOBJECT, "MemObject")],
    "Program": [(cl.PROGRAM_CONTEXT, "Context")],
    "Kernel": [(cl.KERNEL_PROGRAM, "Program"), (cl.KERNEL_CONTEXT, "Context")],
}
_LASTING_ANSWERS = {
    "Device": cl.DEVICE_MAX_COMPUTE_UNITS,
    "Context": cl.CONTEXT_NUM_DEVICES,
    "CommandQueue": cl.QUEUE_PROPERTIES,
    "MemObject": cl.MEM_SIZE,
    "Program": cl.PROGRAM_NUM_KERNELS,
    "Kernel": cl.KERNEL_NUM_ARGS,
    "Event": cl.EVENT_COMMAND_TYPE,
}
_FIRST: list[Step] = [
    ("make", "Device"),
    ("make", "Context", "Device"),
    ("make", "CommandQueue", "Context", "Device"),
]


def _kind(name: str) -> str:
    return name.rstrip("0123456789")


def _api_kind(name: str) -> str:
    return _kind(name).replace("View", "MemObject")


class _History:
    """The steps so far, and a name for each reference that they have left."""

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw, self.steps, self.held = draw, list(_FIRST), [step[1] for step in _FIRST]

    def _one_of(self, *kinds: str) -> str | None:
        choices = [name for name in dict.fromkeys(self.held) if _kind(name) in kinds]
        return self._draw(st.sampled_from(choices)) if choices else None

    def make(self, kind: str) -> str | None:
        """Make an object, and first any that it needs, unless those can no longer be made."""
        needed = []
        for part in _MADE_FROM.get(kind, ()):
            others = ["View"] if (kind, part) == ("Event", "MemObject") else []
            if not (chosen := self._one_of(part, *others) or self.make(part)):
                return None
            needed.append(chosen)
        if not needed:
            return None
        self.held.append(name := f"{kind}{len(self.steps)}")
        self.steps.append(("make", name, *needed))
        return name

    def act(self, action: str) -> None:
        if action == "read":
            buffer, queue = self._one_of("MemObject", "View"), self._one_of("CommandQueue")
            self.steps += [(action, buffer, queue)] if buffer and queue else []
        elif self.held:
            self.steps.append((action, name := self._draw(st.sampled_from(self.held))))
            if action == "retain":
                self.held.append(name)
            elif action == "release":
                self.held.remove(name)


@st.composite
def histories(draw: st.DrawFn) -> list[Step]:
    """Every reference is released in the end: in the simplest history, the oldest first."""
    history = _History(draw)
    actions = st.sampled_from(["ask", "release", "retain", "read", *_MADE_FROM, "Event", "release"])
    for action in draw(st.lists(actions, max_size=20)):
        (history.make if action in _MADE_FROM else history.act)(action)
    return history.steps + [("release", name) for name in draw(st.permutations(history.held))]


@cache
def _binary(api: Api) -> NDArray[np.uint8]:
    """Each history has a context of its own, and compiling for each would take too long."""
    program = shared_program(api)
    binary = np.zeros(api.number("clGetProgramInfo", program, cl.PROGRAM_BINARY_SIZES), np.uint8)
    api.clGetProgramInfo(program, cl.PROGRAM_BINARIES, 8, [binary], None)
    return binary


def prepare(api: Api) -> None:
    _binary(api)


@dataclass
class _World:
    api: Api
    is_divided: bool
    pointers: dict[str, int] = field(default_factory=dict)
    answers: dict[int, int] = field(default_factory=dict)
    contents: dict[str, NDArray[np.uint32]] = field(default_factory=dict)
    busy: str | None = None
    """The queue that may still be working. Only one does, so that the order is known."""

    def make(self, name: str, *needed: str) -> None:
        pointer = self.pointers[name] = self._new(name, *needed)
        self.answers[pointer] = self._answer(_api_kind(name), pointer)

    def _new(self, name: str, *needed: str) -> int:
        api, parts = self.api, [self.pointers[each] for each in needed]
        match _kind(name):
            case "Device" if self.is_divided:
                devices = np.zeros(api.limit(cl.DEVICE_MAX_COMPUTE_UNITS), np.uintp)
                equally = cl.DEVICE_PARTITION_EQUALLY, 1, 0
                api.clCreateSubDevices(api.device, equally, devices.size, devices, None)
                for spare in filter(None, devices[1:].tolist()):
                    api.clReleaseDevice(spare)
                return int(devices[0])
            case "Device":
                return api.device.pointer
            case "Context":
                platform = cl.CONTEXT_PLATFORM, api.platform.pointer, 0
                return api.address("clCreateContext", platform, 1, parts, None, None)
            case "CommandQueue":
                return api.address("clCreateCommandQueue", *parts, 0)
            case "MemObject":
                words = self.contents[name] = np.arange(COUNT, dtype=np.uint32) + len(self.pointers)
                return api.address(
                    "clCreateBuffer", *parts, cl.MEM_COPY_HOST_PTR, words.nbytes, words
                )
            case "View":
                self.contents[name] = self.contents[needed[0]]
                whole = cl.BUFFER_CREATE_TYPE_REGION, (0, 4 * COUNT)
                return api.address("clCreateSubBuffer", *parts, 0, *whole)
            case "Program":
                api.clBuildProgram(program := self._program(*parts), 0, None, "", None, None)
                return program
            case "Kernel":
                return api.address("clCreateKernel", *parts, "affine")
        return self._launch(*needed)

    def _program(self, context: int, device: int) -> int:
        api = self.api
        if is_exporting():  # A binary would suit only this driver.
            return api.address("clCreateProgramWithSource", context, 1, [AFFINE.text], None)
        binary = (_binary(api).size,), [_binary(api)], None
        return api.address("clCreateProgramWithBinary", context, 1, [device], *binary)

    def _launch(self, queue: str, kernel: str, buffer: str) -> int:
        api, event = self._on(queue), np.zeros(1, np.uintp)
        api.set_arguments(
            Handle(self.pointers[kernel]), Handle(self.pointers[buffer]), np.uint32(7)
        )
        shape = 1, None, (COUNT,), (1,)
        api.clEnqueueNDRangeKernel(api.queue, self.pointers[kernel], *shape, 0, None, event)
        self.contents[buffer][:] = 3 * self.contents[buffer] + 7
        return int(event[0])

    def _on(self, queue: str) -> Api:
        if self.busy != queue:
            self._settle()
        self.busy = queue
        return replace(self.api, queue=Handle(self.pointers[queue]))

    def _settle(self) -> None:
        if self.busy:
            self.api.clFinish(self.pointers[self.busy])
        self.busy = None

    def _answer(self, kind: str, pointer: int) -> int:
        return self.api.number(f"clGet{kind}Info", pointer, _LASTING_ANSWERS[kind])

    def ask(self, name: str) -> None:
        """The object still answers, and names those that it keeps alive. They may not be asked."""
        kind, pointer = _api_kind(name), self.pointers[name]
        assert_equal(self._answer(kind, pointer), self.answers[pointer], f"the answer of {name}")
        for query, kept_kind in _KEEPS.get(_kind(name), ()):
            kept = self.api.number(f"clGet{kind}Info", pointer, query)
            assert_equal(kept in self.answers, True, f"{name} names its {kept_kind}")

    def read(self, name: str, queue: str) -> None:
        words = self._on(queue).read(Handle(self.pointers[name]), np.uint32, COUNT)
        assert_exact(words, self.contents[name], f"the contents of {name}")

    def retain(self, name: str) -> None:
        self.api.call(f"clRetain{_api_kind(name)}", self.pointers[name])

    def release(self, name: str) -> None:
        if name == self.busy:  # Or a fault might show during the next history.
            self._settle()
        self.api.call(f"clRelease{_api_kind(name)}", self.pointers[name])


def live(api: Api, steps: list[Step], is_divided: bool) -> None:
    world = _World(api, is_divided)
    for action, *names in steps:
        getattr(world, action)(*names)
