"""One kernel across devices: one name, one argument list, and a loaded function for each."""

from typing import Generic, Protocol, Self, TypeVar

from gpuconform.device import Launch
from gpuconform.kernel.arguments import ArgumentList
from gpuconform.kernel.faults import KernelError
from gpuconform.kernel.queries import Resources
from gpuconform.kernel.signature import Kind, Parameter, Signature, signatures_match
from gpuconform.kernel.values import Value
from gpuconform.target.statuses import ClStatus


class Place(Protocol):
    """A device, which may have been partitioned from another."""

    @property
    def parent(self) -> "Place | None": ...


class Function(Protocol):
    """A kernel as loaded on one device."""

    @property
    def device(self) -> Place: ...

    @property
    def signature(self) -> Signature: ...

    def launch(self, launch: Launch, *arguments: Value) -> None: ...

    def set_argument(self, index: int, argument: Value) -> None: ...

    def resources(self) -> Resources: ...


F = TypeVar("F", bound=Function)


class KernelDefinition(Generic[F]):
    """The first device fixes the signature, and every other must agree with it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.arguments = ArgumentList(name, ())
        self._functions: dict[Place, F] = {}

    def add_function(self, function: F) -> Self:
        signature = function.signature
        if invalid := [str(p) for p in signature if p.kind is Kind.INVALID]:
            raise self._error(f"cannot take {invalid[0]}", ClStatus.INVALID_KERNEL_DEFINITION)
        if not self._functions:
            self.arguments = ArgumentList(self.name, signature)
        elif not signatures_match(signature, self.arguments.signature):
            raise self._error("differs between devices", ClStatus.INVALID_KERNEL_DEFINITION)
        self._functions[function.device] = function
        return self

    def function_for(self, device: Place) -> F:
        """Return the device's own function, or else its nearest ancestor's."""
        place: Place | None = device
        while place is not None:
            if place in self._functions:
                return self._functions[place]
            place = place.parent
        raise self._error("is not built for this device", ClStatus.INVALID_PROGRAM_EXECUTABLE)

    def enqueue(self, device: Place, launch: Launch) -> None:
        """Launch the function that serves a device, with the shared arguments."""
        function = self.function_for(device)
        self.arguments.require_specified()
        function.launch(launch, *(value for _, value in sorted(self.arguments.values.items())))

    def arg_info(self, index: int) -> Parameter:
        if not 0 <= index < len(self.arguments.signature):
            raise self._error(f"has no argument {index}", ClStatus.INVALID_ARG_INDEX)
        parameter = self.arguments.signature[index]
        if not parameter.type_name:
            raise self._error("has no argument info", ClStatus.KERNEL_ARG_INFO_NOT_AVAILABLE)
        return parameter

    def resources(self, device: Place | None = None) -> Resources:
        """Query one device, which may be omitted if there is no other."""
        if device is None and len(self._functions) != 1:
            raise self._error("needs a device to be named", ClStatus.INVALID_DEVICE)
        try:
            function = self.function_for(device or next(iter(self._functions)))
        except KernelError as error:
            raise KernelError(str(error), ClStatus.INVALID_DEVICE) from None
        for index in self.arguments.local_indices:
            function.set_argument(index, self.arguments.values[index])
        return function.resources()

    def _error(self, complaint: str, status: ClStatus) -> KernelError:
        return KernelError(f"kernel {self.name} {complaint}", status)
