"""The environment that a run records, and the one that its children get."""

import hashlib
import os
import platform
import tempfile
from collections.abc import Iterable, Mapping
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from pathlib import Path

from gpuconform import __version__
from gpuconform.process.serving import FOLDER_VARIABLE
from gpuconform.report.model import Environment
from gpuconform.runner import embedded, machine
from gpuconform.runner.job import Target
from gpuconform.target import icd, registry
from gpuconform.target.features import SERIALISING

# Whole names, never prefixes: NVIDIA_API_KEY is a secret.
_RECORDED = """
    OCL_ICD_VENDORS OCL_ICD_FILENAMES OPENCL_VENDOR_PATH OPENCL_LAYERS
    CUDA_VISIBLE_DEVICES NVIDIA_VISIBLE_DEVICES NVIDIA_DRIVER_CAPABILITIES NVIDIA_TF32_OVERRIDE
    CUDA_DEVICE_ORDER CUDA_DEVICE_MAX_CONNECTIONS CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING
    CUDA_FORCE_PTX_JIT CUDA_DISABLE_PTX_JIT CUDA_FORCE_JIT CUDA_DISABLE_JIT CUDA_CACHE_DISABLE
    CUDA_AUTO_BOOST CUDA_MANAGED_FORCE_DEVICE_ALLOC CUDA_MPS_ACTIVE_THREAD_PERCENTAGE
    CUBLAS_WORKSPACE_CONFIG CUPY_TF32
    POCL_AFFINITY POCL_CPU_LOCAL_MEM_SIZE POCL_CPU_MAX_CU_COUNT POCL_DEVICES POCL_EXTRA_BUILD_FLAGS
    POCL_KERNEL_CACHE POCL_KERNELLIB_NAME POCL_LLVM_CPU_NAME POCL_MAX_COMPUTE_UNITS
    POCL_MAX_PTHREAD_COUNT POCL_MAX_WORK_GROUP_SIZE POCL_MEMORY_LIMIT POCL_WORK_GROUP_METHOD
    POCL_WORK_GROUP_SPECIALIZATION
    OCLGRIND_BUILD_OPTIONS OCLGRIND_DATA_RACES OCLGRIND_GLOBAL_MEM_SIZE OCLGRIND_LOCAL_MEM_SIZE
    OCLGRIND_MAX_WGSIZE OCLGRIND_NUM_THREADS OCLGRIND_QUICK OCLGRIND_UNINITIALIZED
    RUSTICL_ENABLE RUSTICL_FEATURES RUSTICL_CL_VERSION RUSTICL_DEVICE_TYPE LP_NUM_THREADS
    ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES GPU_DEVICE_ORDINAL HSA_OVERRIDE_GFX_VERSION
    HSA_ENABLE_SDMA HSA_XNACK GPU_MAX_ALLOC_PERCENT GPU_MAX_HEAP_SIZE GPU_SINGLE_ALLOC_PERCENT
    AMD_OCL_BUILD_OPTIONS AMD_OCL_BUILD_OPTIONS_APPEND
    ZE_AFFINITY_MASK ZE_FLAT_DEVICE_HIERARCHY CL_CONFIG_CPU_TARGET_ARCH CL_CONFIG_USE_VECTORIZER
    NUMBA_CPU_NAME NUMBA_CPU_FEATURES NUMBA_DISABLE_JIT NUMBA_NUM_THREADS NUMBA_OPT
    OMP_NUM_THREADS OPENBLAS_NUM_THREADS OPENBLAS_CORETYPE GPUCONFORM_GEMM_LIBRARY
"""
RECORDED_VARIABLES = frozenset({*_RECORDED.split(), *SERIALISING})
_LIBRARIES = (
    "cuda-bindings",
    "cupy-cuda12x",
    "cupy-cuda13x",
    "hypothesis",
    "llvmlite",
    "ml_dtypes",
    "mpmath",
    "numba",
    "numpy",
    "pocl-binary-distribution",
    "pyopencl",
    "pytest",
    "pytest-benchmark",
)
_CACHE_VARIABLES = (
    "AMD_COMGR_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "CUPY_CACHE_DIR",
    "HYPOTHESIS_STORAGE_DIRECTORY",
    "MESA_SHADER_CACHE_DIR",
    "NEO_CACHE_DIR",
    "NUMBA_CACHE_DIR",
    "POCL_CACHE_DIR",
    "XDG_CACHE_HOME",
)


_PATH_LISTS = (
    "CUDA_HOME",
    "CUDA_PATH",
    "GPUCONFORM_GEMM_LIBRARY",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "OCL_ICD_FILENAMES",
    "OCL_ICD_VENDORS",
    "OPENCL_LAYERS",
    "OPENCL_VENDOR_PATH",
    "PATH",
    "PYTHONPATH",
)
_PACKAGES = ("gpuconform/**/*.py", "gpuconform_suite/**/*.py")


def capture() -> Environment:
    libraries = sorted({*_LIBRARIES, *(n for r in registry().values() for n in r.bindings)})
    return Environment(
        system={
            "os": f"{platform.system()} {platform.release()}",
            "machine": platform.machine(),
            "python": platform.python_version(),
            "cores": str(len(os.sched_getaffinity(0))),
        },
        libraries={name: found for name in libraries if (found := _version(name))}
        | {"gpuconform": f"{__version__}+{_digest(_PACKAGES)}"},
        limits=machine.limits(Path(tempfile.gettempdir())),
        variables={
            name: os.fsencode(os.environ[name]).decode(errors="replace")
            for name in sorted(RECORDED_VARIABLES & os.environ.keys())
        },
    )


def driver_environment(
    target: Target, scratch: Path, environ: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """Return our environment, with the target's driver alone and its caches in ``scratch``."""
    caches = {name: scratch / name.lower() for name in _CACHE_VARIABLES}
    for folder in caches.values():
        folder.mkdir(parents=True, exist_ok=True)
    # Even when empty, OCL_ICD_FILENAMES changes what the loader loads.
    inherited = {name: value for name, value in environ.items() if name != "OCL_ICD_FILENAMES"}
    selecting = target.variables
    if target.kernel_library and (driver := icd.embedded_driver()):
        linked = embedded.with_library(Path(driver), target.kernel_library, scratch / "pocl")
        selecting = icd.selecting(str(linked))
    variables = inherited | {name: str(path) for name, path in caches.items()} | selecting
    return variables | {
        name: _anchored(variables[name]) for name in _PATH_LISTS if name in variables
    }


def _anchored(paths: str) -> str:
    """Keep relative paths valid in another working folder. A library's bare name stays as it is."""
    entries = paths.split(os.pathsep)
    return os.pathsep.join(
        str(Path(e).absolute()) if e and Path(e).exists() else e for e in entries
    )


def child_environment(
    target: Target, scratch: Path, environ: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """Add what keeps a child's examples fixed, and the user's pytest settings out."""
    return {
        **driver_environment(target, scratch, environ),
        FOLDER_VARIABLE: str(scratch),
        "TMPDIR": str(scratch),
        "PYTHONHASHSEED": "0",
        "PYTHONOPTIMIZE": "",
        "PYTEST_ADDOPTS": "",
        "PYTEST_PLUGINS": "",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }


def _digest(patterns: Iterable[str]) -> str:
    """Hash our own source files, since the version number does not change with each commit."""
    digest = hashlib.sha256()
    for package, _, pattern in (each.partition("/") for each in patterns):
        for path in sorted(Path(str(files(package))).glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None
