"""Where a kernel's program comes from. Pure: nothing here touches a driver."""

from gpuconform.loader.compression import FrameError, compress_ptx, decompress_ptx
from gpuconform.loader.preference import Candidate, Format, cuda_candidates, opencl_candidates
from gpuconform.loader.ptx_table import PtxTable
from gpuconform.loader.source import Source
from gpuconform.loader.spec import MultiKernelLoaderSpec, Slot, SpecError

__all__ = [
    "Candidate",
    "Format",
    "FrameError",
    "MultiKernelLoaderSpec",
    "PtxTable",
    "Slot",
    "Source",
    "SpecError",
    "compress_ptx",
    "cuda_candidates",
    "decompress_ptx",
    "opencl_candidates",
]
