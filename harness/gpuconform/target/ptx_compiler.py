"""The variables that name one of NVIDIA's PTX compilers, to be tested with no GPU."""

import os
from pathlib import Path

COMPILER_VARIABLE = "GPUCONFORM_PTX_COMPILER"
TARGETS_VARIABLE = "GPUCONFORM_PTX_TARGETS"


def named() -> list[str]:
    path = os.environ.get(COMPILER_VARIABLE)
    return [str(Path(path).absolute())] if path else []


def selecting(compiler: str) -> dict[str, str]:
    return {COMPILER_VARIABLE: compiler}
