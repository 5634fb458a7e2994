"""The order in which each API tries the slots of a spec."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path

from gpuconform.loader.ptx_table import Capability, PtxTable
from gpuconform.loader.spec import MultiKernelLoaderSpec, Slot, SpecError


class Format(Enum):
    PTX = "ptx"
    CUBIN = "cubin"
    OPENCL_TEXT = "ocl"
    OPENCL_BINARY = "aocx"


@dataclass(frozen=True)
class Candidate:
    """One program to try. ``read`` opens or expands it, only when its turn comes."""

    slot: Slot
    format: Format
    read: Callable[[], bytes]
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.slot.value} ({self.detail})" if self.detail else self.slot.value


def opencl_candidates(spec: MultiKernelLoaderSpec) -> Iterator[Candidate]:
    """Yield text in memory, text on disk, then the binary on disk."""
    if spec.has(slot := Slot.OPENCL_TEXT_IN_MEMORY):
        yield Candidate(slot, Format.OPENCL_TEXT, spec.opencl_text_in_memory.encode)
    if spec.has(slot := Slot.OPENCL_TEXT_ON_DISK):
        yield _on_disk(slot, Format.OPENCL_TEXT, spec.opencl_text_on_disk)
    if spec.has(slot := Slot.OPENCL_BINARY_ON_DISK):
        yield _on_disk(slot, Format.OPENCL_BINARY, spec.opencl_binary_on_disk)


def cuda_candidates(spec: MultiKernelLoaderSpec, device: Capability) -> Iterator[Candidate]:
    """Yield what is in memory before what is on disk, and in each a cubin before PTX."""
    takes_ptx = device != (0, 0)
    if spec.has(slot := Slot.CUDA_CUBIN_IN_MEMORY):
        yield Candidate(slot, Format.CUBIN, lambda: spec.cuda_cubin_in_memory)
    if takes_ptx and spec.has(slot := Slot.CUDA_PTX_IN_MEMORY):
        key = spec.cuda_ptx_in_memory.best_for(device)
        if key is not None:
            read = partial(_table_entry, spec.cuda_ptx_in_memory, key)
            yield Candidate(slot, Format.PTX, read, f"compute capability {key[0]}.{key[1]}")
    if spec.has(slot := Slot.CUDA_CUBIN_ON_DISK):
        yield _on_disk(slot, Format.CUBIN, _variant(spec.cuda_cubin_on_disk, device, Format.CUBIN))
    if takes_ptx and spec.has(slot := Slot.CUDA_PTX_ON_DISK):
        yield _on_disk(slot, Format.PTX, _variant(spec.cuda_ptx_on_disk, device, Format.PTX))


def _variant(path: Path, device: Capability, kind: Format) -> Path:
    """Prefer ``k.ptx.cc90.ptx`` to ``k.ptx`` where it exists."""
    specific = Path(f"{path}.cc{device[0]}{device[1]}.{kind.value}")
    return specific if specific.is_file() else path


def _table_entry(table: PtxTable, key: Capability) -> bytes:
    return (table.text(*key) or "").encode()


def _on_disk(slot: Slot, kind: Format, path: Path) -> Candidate:
    def read() -> bytes:
        try:
            return path.read_bytes()
        except OSError as error:
            raise SpecError(f"cannot read {path}: {error.strerror}") from None

    return Candidate(slot, kind, read, str(path))
