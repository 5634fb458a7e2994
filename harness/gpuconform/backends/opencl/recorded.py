"""Making a recorded launch again, by the calls that the program made."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import pyopencl as cl
from numpy.typing import NDArray

from gpuconform.backends.opencl import raw
from gpuconform.backends.opencl.api import Handle
from gpuconform.backends.opencl.device import OpenCLDevice
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.status import DriverError

if TYPE_CHECKING:
    from gpuconform.custom.recordings import Argument, KernelLaunch, Memory, Program

Array = NDArray[Any]


@driver_errors()
def build(
    device: OpenCLDevice,
    program: "Program",
    read: Callable[[str], bytes],
    prefix: str = "",
    options: str = "",
) -> Any:
    """Build a recorded program, with ``prefix`` before each source and further ``options``."""
    parts = []
    for unit in program.units:
        code, flags = read(unit.data), f"{unit.options} {options}".strip().encode()
        if unit.is_il:
            part = _created("clCreateProgramWithIL", device.context.int_ptr, code, len(code))
        else:
            part = cl._cl._Program(device.context, prefix + code.decode("utf-8-sig", "replace"))
        for number, text in unit.constants.items():
            value = bytes.fromhex(text)
            raw.call("clSetProgramSpecializationConstant", part.int_ptr, number, len(value), value)
        if program.link_options is None:
            return _built(device, part, flags)
        raw.call("clCompileProgram", part.int_ptr, 0, None, flags, 0, None, None, None, None)
        parts.append(part)
    inputs = len(parts), b"".join(map(raw.handle_bytes, parts))
    flags = (program.link_options or "").encode()
    return _created("clLinkProgram", device.context.int_ptr, 0, None, flags, *inputs, None, None)


def _created(function: str, *arguments: Any) -> Any:
    """By a raw call, which an exported script can repeat."""
    return cl.Program.from_int_ptr(raw.create(function, *arguments), retain=False)


def _built(device: OpenCLDevice, program: Any, flags: bytes) -> Any:
    try:
        raw.call("clBuildProgram", program.int_ptr, 0, None, flags, None, None)
    except DriverError as error:
        # The rest of the log quotes the user's source, which no report may hold.
        log = device.api.log(Handle(program.int_ptr))
        first = next((line for line in log.splitlines() if "error" in line.lower()), "")
        raise DriverError(error.call, error.status, first[:300]) from None
    return program


class Replay:
    """A launch with its kernel and its memory on the device."""

    @driver_errors()
    def __init__(self, device: OpenCLDevice, launch: "KernelLaunch", program: Any) -> None:
        self._device, self._launch = device, launch
        pointer = raw.create("clCreateKernel", program.int_ptr, launch.name.encode())
        self.kernel = Handle(pointer, "Kernel")
        self._memories = [self._allocate(memory) for memory in launch.memories]
        self._held = [self._pass(index, each) for index, each in enumerate(launch.arguments)]

    def run(self, contents: Sequence[Array], local_size: Sequence[int] = ()) -> list[Array]:
        """Launch on memory with these contents, and return what it holds afterwards."""
        self.fill(contents)
        self.enqueue(local_size)
        self._device.synchronize()
        results = [each.copy() for each in contents]
        self._copy(results, self._memories)
        return results

    def fill(self, contents: Sequence[Array]) -> None:
        self._copy(self._memories, contents)

    def enqueue(self, local_size: Sequence[int] = ()) -> None:
        launch = self._launch
        sizes = launch.offset, launch.global_size, local_size or launch.local_size
        axes = len(launch.global_size)
        self._device.queue.launch(self.kernel.pointer, axes, *map(raw.size_array, sizes))

    @driver_errors()
    def _copy(self, targets: Sequence[Any], sources: Sequence[Any]) -> None:
        for memory, target, source in zip(self._launch.memories, targets, sources, strict=True):
            box = {"origin": (0, 0, 0), "region": memory.image.region} if memory.image else {}
            cl.enqueue_copy(self._device.queue.handle, target, source, **box)

    def _allocate(self, memory: "Memory") -> Any:
        context, image = self._device.context, memory.image
        if image is None:
            return cl.Buffer(context, cl.mem_flags.READ_WRITE, memory.size)
        channels = raw.size_array([image.channel_order | image.channel_type << 32])
        extents = image.width, image.height, image.depth, image.layers
        shape = raw.size_array([image.type, *extents, 0, 0, 0, 0])
        made = raw.create(
            "clCreateImage", context.int_ptr, cl.mem_flags.READ_WRITE, channels, shape, None
        )
        return cl.Image.from_int_ptr(made, retain=False)

    def _pass(self, index: int, argument: "Argument") -> Any:
        held, value = None, bytes.fromhex(argument.value)
        if argument.kind == "sampler":
            is_normalised, *modes = argument.sampler
            held = cl.Sampler(self._device.context, bool(is_normalised), *modes)
        elif argument.kind == "memory":
            held = self._memories[argument.memory]
            if argument.size != self._launch.memories[argument.memory].size:
                held = held.get_sub_region(argument.offset, argument.size)
        value = value if held is None else raw.handle_bytes(held)
        size = len(value) or argument.size
        raw.call("clSetKernelArg", self.kernel.pointer, index, size, value or None)
        return held
