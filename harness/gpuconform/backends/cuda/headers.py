"""Where NVRTC finds the headers that kernels include."""

import re
from functools import cache
from importlib import metadata
from pathlib import Path

from gpuconform_fixtures import KERNELS

_WHEELS = {
    12: {
        "nvidia-cuda-runtime-cu12": "nvidia/cuda_runtime/include",
        "nvidia-cuda-nvcc-cu12": "nvidia/cuda_nvcc/include",
        "nvidia-cuda-cccl-cu12": "nvidia/cuda_cccl/include",
    },
    13: {
        "nvidia-cuda-runtime": "nvidia/cu13/include",
        "nvidia-cuda-crt": "nvidia/cu13/include",
        "nvidia-cuda-cccl": "nvidia/cu13/include/cccl",
    },
}
_STANDARD_HEADERS = KERNELS / "standard_headers"
_MISSING = "cannot open source file"


@cache
def folders(nvrtc: tuple[int, int]) -> tuple[Path, ...]:
    """Return NVIDIA's wheels for this NVRTC, or else a toolkit of its release; then our own."""
    found = [folder for folder in _wheels(nvrtc[0]).values() if folder] or _toolkit(nvrtc)
    return (*dict.fromkeys(found), _STANDARD_HEADERS)


def advice(log: str, nvrtc: tuple[int, int]) -> str:
    """Say which wheels to install, if a header was not found and some are absent."""
    absent = [name for name, folder in _wheels(nvrtc[0]).items() if folder is None]
    if _MISSING not in log or not absent:
        return ""
    return f"CUDA's own headers need {', '.join(absent)}: install gpuconform[cuda{nvrtc[0]}]"


def _wheels(major: int) -> dict[str, Path | None]:
    found: dict[str, Path | None] = {}
    for name, folder in _WHEELS.get(major, {}).items():
        try:
            found[name] = Path(str(metadata.distribution(name).locate_file(folder)))
        except metadata.PackageNotFoundError:
            found[name] = None
    return found


def _toolkit(nvrtc: tuple[int, int]) -> list[Path]:
    """Another release's headers would change the code that the driver is given, unrecorded."""
    from cuda.pathfinder import find_nvidia_header_directory

    parts = [find_nvidia_header_directory(part) for part in ("cudart", "nvcc", "cccl")]
    if not parts[0] or _release(Path(parts[0])) != nvrtc:
        return []
    return [Path(folder) for folder in parts if folder]


def _release(folder: Path) -> tuple[int, int] | None:
    text = (folder / "cuda_runtime_api.h").read_text(errors="replace")
    found = re.search(r"#define CUDART_VERSION\s+(\d+)", text)
    return divmod(int(found[1]) // 10, 100) if found else None
