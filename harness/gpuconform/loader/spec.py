"""One kernel, and every form in which its program is available."""

import os
from collections.abc import Iterable
from enum import Enum
from pathlib import Path
from typing import Self, cast

from gpuconform.errors import InputError
from gpuconform.inputs import as_path, require_type, whole_number
from gpuconform.loader.ptx_table import UNLABELLED, Capability, PtxTable
from gpuconform.loader.source import as_options

StrPath = str | os.PathLike[str]


class SpecError(InputError):
    """A loader spec is misused, or holds nothing that the device can load."""


class Slot(Enum):
    CUDA_PTX_ON_DISK = "CUDA PTX on disk"
    CUDA_PTX_IN_MEMORY = "CUDA PTX in memory"
    CUDA_CUBIN_ON_DISK = "CUDA cubin on disk"
    CUDA_CUBIN_IN_MEMORY = "CUDA cubin in memory"
    OPENCL_TEXT_ON_DISK = "OpenCL text on disk"
    OPENCL_TEXT_IN_MEMORY = "OpenCL text in memory"
    OPENCL_BINARY_ON_DISK = "OpenCL binary on disk"


class MultiKernelLoaderSpec:
    """A kernel's symbol and arity, with seven optional slots for its program.

    Adders chain, open no file and check no suffix. With ``arity=None`` the driver's count is
    taken. ``options`` go to the OpenCL compiler.
    """

    def __init__(self, name: str, arity: int | None = None, options: Iterable[str] = ()) -> None:
        require_type("name", name, str, SpecError)
        if not name or "\0" in name:
            raise SpecError(f"{name!r} is not a kernel name")
        if arity is not None and whole_number("arity", arity, SpecError) < 0:
            raise SpecError(f"kernel {name} cannot have {arity} arguments")
        self.name = name
        self.arity = arity
        self.options = as_options(options)
        self._slots: dict[Slot, object] = {}

    def has(self, slot: Slot) -> bool:
        return slot in self._slots

    def add_cuda_ptx_on_disk(self, path: StrPath) -> Self:
        return self._fill(Slot.CUDA_PTX_ON_DISK, as_path("path", path, SpecError))

    def add_cuda_cubin_on_disk(self, path: StrPath) -> Self:
        return self._fill(Slot.CUDA_CUBIN_ON_DISK, as_path("path", path, SpecError))

    def add_cuda_cubin_in_memory(self, image: bytes) -> Self:
        require_type("image", image, bytes | bytearray | memoryview, SpecError)
        return self._fill(Slot.CUDA_CUBIN_IN_MEMORY, bytes(image))

    def add_cuda_ptx_in_memory(self, ptx: str | Iterable[tuple[Capability, str]]) -> Self:
        """Add one unlabelled text, or pairs of compute capability and text."""
        return self._fill_table([(UNLABELLED, ptx)] if isinstance(ptx, str) else ptx)

    def add_cuda_compressed_ptx_in_memory(
        self, frames: bytes | Iterable[tuple[Capability, bytes]]
    ) -> Self:
        """Add one unlabelled frame, or pairs of compute capability and frame."""
        return self._fill_table([(UNLABELLED, frames)] if isinstance(frames, bytes) else frames)

    def add_opencl_text_on_disk(self, path: StrPath) -> Self:
        return self._fill(Slot.OPENCL_TEXT_ON_DISK, as_path("path", path, SpecError))

    def add_opencl_text_in_memory(self, text: str) -> Self:
        require_type("text", text, str, SpecError)
        return self._fill(Slot.OPENCL_TEXT_IN_MEMORY, text)

    def add_opencl_binary_on_disk(self, path: StrPath) -> Self:
        return self._fill(Slot.OPENCL_BINARY_ON_DISK, as_path("path", path, SpecError))

    @property
    def cuda_ptx_on_disk(self) -> Path:
        return cast(Path, self._read(Slot.CUDA_PTX_ON_DISK))

    @property
    def cuda_ptx_in_memory(self) -> PtxTable:
        return cast(PtxTable, self._read(Slot.CUDA_PTX_IN_MEMORY))

    @property
    def cuda_cubin_on_disk(self) -> Path:
        return cast(Path, self._read(Slot.CUDA_CUBIN_ON_DISK))

    @property
    def cuda_cubin_in_memory(self) -> bytes:
        return cast(bytes, self._read(Slot.CUDA_CUBIN_IN_MEMORY))

    @property
    def opencl_text_on_disk(self) -> Path:
        return cast(Path, self._read(Slot.OPENCL_TEXT_ON_DISK))

    @property
    def opencl_text_in_memory(self) -> str:
        return cast(str, self._read(Slot.OPENCL_TEXT_IN_MEMORY))

    @property
    def opencl_binary_on_disk(self) -> Path:
        return cast(Path, self._read(Slot.OPENCL_BINARY_ON_DISK))

    def _fill_table(self, entries: Iterable[tuple[Capability, str | bytes]]) -> Self:
        table = PtxTable()
        for pair in entries if isinstance(entries, Iterable) else [entries]:
            match pair:
                case [[_, _] as capability, str() | bytes() as entry]:
                    table.add(entry, capability)
                case _:
                    raise SpecError("PTX must come alone, or in pairs of a capability and a text")
        return self._fill(Slot.CUDA_PTX_IN_MEMORY, table)

    def _fill(self, slot: Slot, program: object) -> Self:
        if self.has(slot):
            raise SpecError(f"kernel {self.name} already has {slot.value}")
        self._slots[slot] = program
        return self

    def _read(self, slot: Slot) -> object:
        if not self.has(slot):
            raise SpecError(f"kernel {self.name} has no {slot.value}")
        return self._slots[slot]
