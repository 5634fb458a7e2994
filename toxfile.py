"""Gives tox's run environments the baseline's libraries, and CUDA packages that suit the driver.

tox loads this file before anything is installed, so it uses only what tox itself brings.
"""

import argparse
import ctypes
import json
import logging
import os
import re
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.version import Version
from tox.config.loader.memory import MemoryLoader
from tox.config.sets import EnvConfigSet
from tox.plugin import impl
from tox.session.state import State

ROOT = Path(__file__).parent
RUN_ENVIRONMENTS = ("run", "smoke", "full")

_KEPT_LIBRARIES = ("llvmlite", "ml_dtypes", "mpmath", "numba", "numpy", "pyopencl")
_PROBE_SECONDS = 120
_NO_GPU = (34, 100)  # CUDA_ERROR_STUB_LIBRARY, CUDA_ERROR_NO_DEVICE
_CAPABILITY_ATTRIBUTES = (75, 76)  # The major and the minor compute capability.
_OLDEST_GPU_OF_CUDA_13 = (7, 5)
_VERSION = re.compile(r"(\d+)(\.\w+)+")


@impl
def tox_add_env_config(env_conf: EnvConfigSet, state: State) -> None:
    if env_conf.name in RUN_ENVIRONMENTS:
        arguments = state.conf.pos_args(ROOT) or ()
        pins = cuda_requirements(newest_cuda(), baseline_toolchain(arguments))
        if pins := pins + baseline_libraries(arguments) + users_requirements():
            env_conf.loaders.insert(0, MemoryLoader(deps="\n".join(pins)))


def users_requirements() -> list[str]:
    """Return the requirements file that the user's own tests need, if one is named."""
    name = os.environ.get("GPUCONFORM_REQUIREMENTS")
    return [f"-r {shlex.quote(str(Path(name).resolve()))}"] if name else []


def cuda_requirements(newest: int | None, baseline: dict[str, str]) -> list[str]:
    """Return the baseline's packages if this machine can use them, else the pins that suit it."""
    if newest is None:
        return []
    major = int(baseline.get("cuda-bindings", "0").partition(".")[0])
    if not 12 <= major <= newest:
        if baseline:
            logging.warning("this driver or GPU cannot use the baseline's CUDA %d packages", major)
        return _pins(newest)
    names = [pin.partition("==")[0] for pin in _pins(major)]
    # These hold only headers, which belong to the runtime's release and so are not recorded.
    headers = [pin for pin in _pins(major) if re.search("-(cccl|crt|nvcc)", pin)]
    has_our_runtime = any(pin.endswith(f"=={baseline.get('cuda-runtime')}") for pin in _pins(major))
    # An NVRTC from a toolkit is recorded without its patch level.
    return headers * has_our_runtime + [
        f"{name}=={version}.*" if version.count(".") == 1 else f"{name}=={version}"
        for name in names
        for part, version in baseline.items()
        if part in name
    ]


def baseline_toolchain(arguments: Sequence[str]) -> dict[str, str]:
    """Return the toolchain of the first CUDA device in the ``--baseline`` folders."""
    folders = _baselines(arguments)
    reports = (path for folder in folders for path in sorted(folder.glob("devices/*.json")))
    return next(filter(None, map(_cuda_toolchain, reports)), {})


def baseline_libraries(arguments: Sequence[str]) -> list[str]:
    """Pin the first baseline's libraries, if it had this Python and the project allows them.

    They were installed together once, so they suit each other; a few of them alone might not.
    """
    try:
        recorded = json.loads((_baselines(arguments)[0] / "run.json").read_bytes())["environment"]
        python, versions = recorded["system"]["python"], recorded["libraries"]
        kept = {name: Version(versions[name]) for name in _KEPT_LIBRARIES if name in versions}
        is_same_python = Version(python).release[:2] == sys.version_info[:2]
    except (OSError, ValueError, LookupError, TypeError):
        return []  # The run itself reports a damaged baseline.
    needed = map(Requirement, _project()["dependencies"])
    if is_same_python and all(kept[r.name] in r.specifier for r in needed if r.name in kept):
        return [f"{name}=={version}" for name, version in kept.items()]
    logging.warning("this Python or this gpuconform cannot use the baseline's libraries")
    return []


def _baselines(arguments: Sequence[str]) -> list[Path]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--baseline", action="append", nargs="?", const="", default=[])
    named = [ROOT / name for name in parser.parse_known_args(arguments)[0].baseline if name]
    return [path.parent if path.is_file() else path for path in named]  # Or its run.json.


@cache
def newest_cuda() -> int | None:
    """Return 12 or 13, or ``None`` with no GPU. The driver may crash, so a child asks it."""
    try:
        probe = subprocess.run(
            [sys.executable, __file__], capture_output=True, check=True, timeout=_PROBE_SECONDS
        )
    except subprocess.SubprocessError:
        return 12  # Every driver takes this; the run will say what is wrong with this one.
    return {b"12": 12, b"13": 13}.get(probe.stdout.strip()[-2:])


def _ask_driver() -> int | None:
    try:
        libcuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    if libcuda.cuInit(0) in _NO_GPU:
        return None

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        libcuda[function](ctypes.byref(answer), *arguments)
        return answer.value

    devices = [ask("cuDeviceGet", index) for index in range(ask("cuDeviceGetCount"))]
    capabilities = (
        tuple(
            ask("cuDeviceGetAttribute", attribute, device) for attribute in _CAPABILITY_ATTRIBUTES
        )
        for device in devices
    )
    has_old_gpu = any(capability < _OLDEST_GPU_OF_CUDA_13 for capability in capabilities)
    return 12 if has_old_gpu or ask("cuDriverGetVersion") < 13000 else 13


def _cuda_toolchain(report: Path) -> dict[str, str]:
    """Read what can be read: the run itself reports a damaged baseline."""
    try:
        toolchain = json.loads(report.read_bytes())["device"]["toolchain"]
        versions = {part: text for part, text in toolchain.items() if _VERSION.fullmatch(text)}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}
    return versions if "cuda-bindings" in versions else {}


def _pins(major: int) -> list[str]:
    return list(_project()["optional-dependencies"][f"cuda{major}"])


def _project() -> dict[str, Any]:
    return dict(tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"])


if __name__ == "__main__":
    print(_ask_driver())
