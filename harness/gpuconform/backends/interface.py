"""The interface that workloads and checks are written against.

Work goes to one in-order queue per device. Launches, fills and device copies return at once;
reads, writes and ``synchronize`` wait, and raise the error of any work before them.
"""

import hashlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol, cast
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends.buffer import Buffer, require_array
from gpuconform.backends.status import DriverError, MemoryTakenError
from gpuconform.device import (
    DeviceDescription,
    Dim3,
    Identity,
    Launch,
    LaunchError,
    calculate_dimensionality,
    divide_ceil,
    validate_launch,
)
from gpuconform.device.launch import checked_launch
from gpuconform.errors import InputError
from gpuconform.inputs import require_type, whole_number
from gpuconform.kernel import (
    ArgumentError,
    ArgumentList,
    DeviceObject,
    LocalMemory,
    Resources,
    Signature,
    Value,
)
from gpuconform.loader import Candidate, Format, MultiKernelLoaderSpec, Source, SpecError
from gpuconform.target import BackendRecord, DeviceClass, Dialect, backend_named
from gpuconform.target.device_class import class_of_gpu

Argument = DeviceObject | LocalMemory | np.generic | NDArray[Any] | bytes | None
"""NumPy scalars, small arrays (vectors, structs) and bytes go by value; ``None`` is null."""
_UNKNOWN = object()


class Kernel(ABC):
    """A loaded kernel. Arguments are copied when set, and persist across launches."""

    device: "KernelDevice"
    program: "Program"
    name: str
    signature: Signature
    group_size_limit: int
    """The kernel's own limit, which may be below the device's."""
    origin: str = ""
    """Which slot of its loader spec it came from, and why not an earlier one."""
    required_group: Dim3 | None = None
    """The only group shape that the kernel may be launched with, if it names one."""
    _valid_launch: Launch | None = None
    _last_cover: tuple[int, int | None, Launch] | None = None
    _is_shared = False
    """Whether others have the driver's handle, and may set arguments without our knowledge."""

    @property
    def arity(self) -> int:
        return len(self.signature)

    @cached_property
    def arguments(self) -> ArgumentList:
        """What is set. It keeps buffers alive, which a driver's kernel does not."""
        return ArgumentList(self.name, self.signature)

    def launch(self, launch: Launch, *arguments: Argument) -> None:
        """Set every argument and enqueue the kernel, as one step among threads."""
        self._launch(launch, arguments)

    def launch_over(self, elements: int, *arguments: Argument, group: int | None = None) -> None:
        """Launch at least ``elements`` work-items along x, in groups of at most ``group``."""
        if type(elements) is not int:
            elements = whole_number("elements", elements, LaunchError)
        if group is not None and (group := whole_number("group", group, LaunchError)) < 1:
            raise LaunchError(f"a group cannot have {group} work-items")
        if elements:
            # Launches repeat, and working out the shape is a large part of each.
            last = self._last_cover
            if last is None or last[0] != elements or last[1] != group:
                last = self._last_cover = elements, group, self._covering(elements, group)
            self._launch(last[2], arguments)

    def _launch(self, launch: Launch, arguments: Sequence[Argument]) -> None:
        with self.device.lock:
            self._set_all(arguments)
            self.enqueue(launch)

    def _covering(self, elements: int, group: int | None) -> Launch:
        if required := self.required_group:
            return Launch(Dim3(divide_ceil(elements, required.x)), required)
        limit = min(self.group_size_limit, group or self.group_size_limit)
        return calculate_dimensionality(self.device.description, elements, limit)

    def without_local_memory(self, arguments: Sequence[Argument]) -> Sequence[Argument]:
        """Reserve and take out the local memory for which a foreign kernel has no parameter."""
        return arguments

    def set_arguments(self, *arguments: Argument) -> None:
        """Set those that are not the very objects of the last time, or that could have changed."""
        self._set_all(arguments)

    def _set_all(self, arguments: Sequence[Argument]) -> None:
        if len(arguments) != len(self.signature):
            raise ArgumentError(f"{self.name} takes {self.arity} arguments, not {len(arguments)}")
        for index, (argument, last) in enumerate(zip(arguments, self._given)):  # noqa: B905
            if argument is not last or self._is_shared:
                self.set_argument(index, argument)

    def set_argument(self, index: int, argument: Argument) -> None:
        """Raise ``ArgumentError``, and keep the previous value, unless the argument suits."""
        value = self.arguments.validated(index, argument)
        self._set_argument(index, value)
        self.arguments.values[index] = value
        is_immutable = value is argument or isinstance(argument, np.number)
        self._given[index] = argument if is_immutable else _UNKNOWN

    @cached_property
    def _given(self) -> list[object]:
        return [_UNKNOWN] * len(self.signature)

    def enqueue(self, launch: Launch) -> None:
        """Enqueue the kernel with the arguments already set."""
        valid = self._valid_launch
        if valid is None or not (
            launch is valid or (isinstance(launch, tuple) and launch == valid)
        ):
            self.arguments.require_specified()  # No argument is ever unset again.
            valid, description = checked_launch(launch), self.device.description
            validate_launch(description, valid, self.group_size_limit, self.required_group)
            self._valid_launch = valid
        self._enqueue(valid)

    def enqueue_unchecked(self, launch: Launch) -> None:
        """Let the driver alone judge the launch's shape and its use of local memory."""
        self.arguments.require_specified()
        self._enqueue(checked_launch(launch))

    @abstractmethod
    def resources(self) -> Resources:
        """Ask the driver what the kernel needs, with the arguments as they are now."""

    @abstractmethod
    def _set_argument(self, index: int, argument: Value) -> None: ...

    @abstractmethod
    def _enqueue(self, launch: Launch) -> None: ...


class Program(ABC):
    """A program that the driver has built or loaded."""

    log: str

    @abstractmethod
    def kernel(self, name: str) -> Kernel:
        """Return a new kernel object, with no argument set."""

    @abstractmethod
    def binary(self) -> bytes:
        """Return the driver's own compiled form: an OpenCL binary or a cubin."""


class Device(ABC):
    """A device that can be described. The host is only this; the others run kernels too."""

    identity: Identity
    description: DeviceDescription
    capabilities: frozenset[str]
    """``fp64``, ``fp16`` (arithmetic), ``int64``, ``images``, and every extension and feature."""
    is_simulator: bool = False
    """Whether kernels are interpreted, and so about a thousand times slower."""
    is_emulator: bool = False
    """Whether a graphics driver imitates a GPU on the CPU."""
    reserved_bytes: int = 0
    """How much memory must stay free, for another program that uses the device."""

    @property
    def backend(self) -> BackendRecord:
        return backend_named(self.identity.backend)

    @property
    def device_class(self) -> DeviceClass:
        if self.is_simulator or self.is_emulator:
            return DeviceClass.INTERPRETER if self.is_simulator else DeviceClass.EMULATOR
        if self.identity.kind == "cpu":
            return DeviceClass.CPU
        return class_of_gpu(self.description, self.has_watchdog)

    @cached_property
    def has_watchdog(self) -> bool:
        """Whether the driver ends a kernel that keeps the GPU from its display for seconds."""
        queries = self.queries()
        return bool(queries.get("KERNEL_EXEC_TIMEOUT") or queries.get("KERNEL_EXEC_TIMEOUT_NV"))

    @property
    def knows_free_memory(self) -> bool:
        """Whether ``free_memory`` is measured, and not only an upper bound."""
        return True

    @abstractmethod
    def queries(self) -> dict[str, Any]:
        """Return every raw device query that the driver answers, as JSON values."""

    @abstractmethod
    def toolchain(self) -> dict[str, str]:
        """Return the versions of the host software that shapes what the driver is given."""

    @abstractmethod
    def free_memory(self) -> int:
        """Return how many bytes can be allocated now, as far as can be told."""


class KernelDevice(Device):
    """An OpenCL or CUDA device."""

    view_alignment: int
    binary_format: Format
    """The format of ``Program.binary``."""
    parent: "KernelDevice | None" = None
    """The device of which this one is a part."""
    loads_lazily: bool = False
    """Whether a program's code reaches the device only when one of its kernels is wanted."""
    favours_large_programs: bool = True
    """Whether one large program builds faster than the same code in many small ones."""

    @property
    def dialect(self) -> Dialect:
        return cast(Dialect, self.backend.dialect)

    def __init__(self) -> None:
        self.lock = threading.RLock()
        """Held while a kernel's arguments are set for a launch. Kernels are shared."""
        self._programs: WeakValueDictionary[object, Program] = WeakValueDictionary()
        self._kernels: dict[tuple[Source, str], Kernel] = {}

    def kernel(self, source: Source, name: str) -> Kernel:
        """Return the one shared kernel for this source and name, loading it on first use."""
        require_type("source", source, Source)
        require_type("name", name, str)
        if (source, name) not in self._kernels:
            self._kernels[source, name] = self.load(self.spec_for(source, name))
        return self._kernels[source, name]

    def load(self, spec: MultiKernelLoaderSpec) -> Kernel:
        """Load a new kernel from the first slot that works, or raise the last slot's error."""
        require_type("spec", spec, MultiKernelLoaderSpec)
        candidates = list(self.candidates(spec))
        skipped: list[str] = []
        for candidate in candidates:
            try:
                kernel = self._load_candidate(spec, candidate)
            except (DriverError, InputError) as error:
                if candidate is candidates[-1] or getattr(error, "sticky", False):
                    error.args = ("\n".join([str(error), *skipped]),)
                    raise
                skipped.append(f"{candidate} failed: {error}")
            else:
                kernel.origin = "; ".join([str(candidate), *skipped])
                return kernel
        raise SpecError(f"kernel {spec.name} has no program that suits {self.identity.name}")

    def upload(self, array: NDArray[Any]) -> Buffer:
        """Return a new buffer that holds the array. An empty array gets one byte."""
        require_array(array)
        buffer = self.allocate(max(array.nbytes, 1))
        buffer.write(array)
        return buffer

    def require_room(self, nbytes: int) -> None:
        """Keep ``reserved_bytes`` free. More than the device has is for the driver to refuse."""
        is_possible = self.reserved_bytes and nbytes <= (self.description.device_memory_size or 0)
        if is_possible and nbytes > self.free_memory() - self.reserved_bytes:
            raise MemoryTakenError(nbytes)

    def _load_candidate(self, spec: MultiKernelLoaderSpec, candidate: Candidate) -> Kernel:
        image = candidate.read()
        key = (candidate.format, hashlib.sha256(image).digest(), spec.options)
        program = self._programs.get(key)
        if program is None:
            program = self._programs[key] = self.build(candidate.format, image, spec.options)
        kernel = program.kernel(spec.name)
        if spec.arity not in (None, kernel.arity):
            raise SpecError(f"kernel {spec.name} takes {kernel.arity} arguments, not {spec.arity}")
        return kernel

    @abstractmethod
    def spec_for(self, source: Source, name: str) -> MultiKernelLoaderSpec:
        """Wrap source for this device: as OpenCL text, or compiled to compressed PTX."""

    @abstractmethod
    def candidates(self, spec: MultiKernelLoaderSpec) -> Iterator[Candidate]:
        """Yield the programs of a spec that suit this device, best first."""

    @abstractmethod
    def build(self, kind: Format, image: bytes, options: Sequence[str] = ()) -> Program:
        """Hand a program to the driver, with no cache of ours in between."""

    @abstractmethod
    def allocate(self, nbytes: int) -> Buffer:
        """Ask the driver for memory, with no pool or validation of ours in between."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for all enqueued work, and raise if any of it failed."""

    @abstractmethod
    def time(self, enqueue: Callable[[], object]) -> float:
        """Return the seconds, by device events, of the work that ``enqueue`` submits."""


class Listing(NamedTuple):
    """How many devices a driver has, and what the user should know about those it lacks."""

    devices: int
    notes: tuple[str, ...] = ()


class Driver(Protocol):
    """What each backend's ``driver`` module offers."""

    def list_devices(self) -> Listing:
        """Raise ``DriverUnavailableError`` or ``DriverError`` if the driver is there but broken."""

    def open_device(self, index: int) -> Device: ...
