"""Every backend: our four, and those that other distributions add through an entry point."""

from functools import cache
from importlib.metadata import entry_points

from gpuconform.errors import InputError
from gpuconform.target import icd, ptx_compiler
from gpuconform.target.backend import BackendRecord, Refusals
from gpuconform.target.dialect import CUDA_C, OPENCL_C
from gpuconform.target.statuses import ClStatus, CuStatus

ENTRY_POINT_GROUP = "gpuconform.backends"

CUDA = BackendRecord(
    name="cuda",
    package="gpuconform.backends.cuda",
    timing="gpuconform.backends.cuda.timing",
    dialect=CUDA_C,
    kinds=("gpu",),
    drivers=lambda: ["libcuda"],
    one_family=True,
    keeps_binaries=True,
    bindings=("cuda-bindings",),
    statuses=CuStatus,
    status_prefix="CUDA_ERROR_",
    sticky=(214, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911),
    out_of_memory=(CuStatus.OUT_OF_MEMORY,),
    busy=(CuStatus.OUT_OF_MEMORY, CuStatus.DEVICE_UNAVAILABLE),
    refusals=Refusals(
        unknown_kernel=(CuStatus.NOT_FOUND,),
        oversized_group=(CuStatus.INVALID_VALUE, CuStatus.LAUNCH_OUT_OF_RESOURCES),
        oversized_allocation=(CuStatus.OUT_OF_MEMORY,),
    ),
    telemetry="gpuconform.backends.telemetry",
)
OPENCL = BackendRecord(
    name="opencl",
    package="gpuconform.backends.opencl",
    timing="gpuconform.backends.opencl.timing",
    dialect=OPENCL_C,
    drivers=icd.installed_drivers,
    selecting=icd.selecting,
    bindings=("pyopencl",),
    statuses=ClStatus,
    status_prefix="CL_",
    out_of_memory=(ClStatus.MEM_OBJECT_ALLOCATION_FAILURE,),
    busy=(ClStatus.DEVICE_NOT_AVAILABLE,),
    refusals=Refusals(
        unknown_kernel=(ClStatus.INVALID_KERNEL_NAME,),
        # A group above the limit of an axis is often above the limit of the whole too.
        oversized_group=(ClStatus.INVALID_WORK_ITEM_SIZE, ClStatus.INVALID_WORK_GROUP_SIZE),
        oversized_allocation=(ClStatus.INVALID_BUFFER_SIZE,),
    ),
    telemetry="gpuconform.backends.telemetry",
)
SASS = BackendRecord(
    name="sass",
    package="gpuconform.backends.sass",
    kinds=("accelerator",),
    runs_scripts=False,
    only_areas=("ptx",),
    drivers=ptx_compiler.named,
    selecting=ptx_compiler.selecting,
)
HOST = BackendRecord(
    name="host", package="gpuconform.backends.host", kinds=("cpu",), drivers=lambda: ["host"]
)


@cache
def registry() -> dict[str, BackendRecord]:
    """Return the backends by name, in the order in which their devices are listed."""
    added = [entry.load() for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=str)]
    return {record.name: record for record in (CUDA, OPENCL, SASS, *added, HOST)}


def backend_named(name: str) -> BackendRecord:
    if name not in registry():
        raise InputError(f"there is no backend {name!r}: choose from {', '.join(registry())}")
    return registry()[name]
