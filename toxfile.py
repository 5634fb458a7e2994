"""Gives tox's run environments the baseline's libraries, and CUDA packages that suit the driver.

tox loads this file before anything is installed, so it uses only what tox itself brings.
"""

import argparse
import ctypes
import hashlib
import json
import logging
import os
import re
import shlex
import socket
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from packaging.requirements import Requirement
from packaging.version import Version
from platformdirs import user_cache_path, user_data_path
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


class Gpus(NamedTuple):
    count: int
    newest_cuda: int
    """12 or 13: the newest that the driver and every GPU can use."""


@impl
def tox_add_env_config(env_conf: EnvConfigSet, state: State) -> None:
    factors = env_conf.name.split("-")
    if env_conf.name in RUN_ENVIRONMENTS:
        baselines = _baselines(state.conf.pos_args(ROOT) or ())
        cuda = cuda_requirements(gpus(), baselines)
        pins = cuda + baseline_libraries(baselines, cuda) + users_requirements()
        pins += ["s3fs"] * os.environ.get("GPUCONFORM_STORE", "").startswith("s3://")
    elif extras := [name for name in factors if name in ("cuda12", "cuda13")]:
        pins = trial_requirements(extras[0], factors)
    else:
        return
    if pins:
        env_conf.loaders.insert(0, MemoryLoader(deps="\n".join(pins)))


def trial_requirements(extra: str, factors: Sequence[str]) -> list[str]:
    """Return what a run would install, at the ``oldest`` or with the ``newest`` bindings."""
    pins = _project()["optional-dependencies"][extra]
    if "newest" in factors:
        pins = [re.sub("^cuda-bindings==", "cuda-bindings>=", pin) for pin in pins]
    if "oldest" in factors:
        pins += [each.replace(">=", "==") for each in _project()["dependencies"]]
    return list(pins)


def users_requirements() -> list[str]:
    """Return the requirements file that the user's own tests need, if one is named."""
    name = os.environ.get("GPUCONFORM_REQUIREMENTS")
    return [f"-r {shlex.quote(str(Path(name).resolve()))}"] if name else []


def cuda_requirements(machine: Gpus | None, baselines: Sequence[Path]) -> list[str]:
    """Return the baseline's packages if this machine can use them, else the pins that suit it."""
    if machine is None:
        return []
    reports = (path for folder in baselines for path in sorted(folder.glob("devices/*.json")))
    toolchain = next(filter(None, map(_cuda_toolchain, reports)), {})
    major = int(toolchain.get("cuda-bindings", "0").partition(".")[0])
    python = _recorded(baselines, "system").get("python")
    if 12 <= major <= machine.newest_cuda and _pins(f"cuda{major}", python) == _pins(
        f"cuda{major}"
    ):
        pins = _at_versions(_pins(f"cuda{major}"), toolchain)
    else:
        if toolchain:
            logging.warning("this machine cannot use the baseline's CUDA %d packages", major)
        major = machine.newest_cuda
        pins = _pins(f"cuda{major}")
    if machine.count > 1:
        nccl = _pins(f"nccl{major}")
        pins += _at_versions(nccl, toolchain) or nccl
    return pins


def _at_versions(pins: Sequence[str], toolchain: dict[str, str]) -> list[str]:
    """Return those of the packages that a baseline had, at its versions."""
    has_our_runtime = any(pin.endswith(f"=={toolchain.get('cuda-runtime')}") for pin in pins)
    kept = []
    for pin in pins:
        name = Requirement(pin).name
        version = next((text for part, text in toolchain.items() if part in name), None)
        # These hold only headers, which belong to the runtime's release and so are not recorded.
        is_header = re.search("-(cccl|crt|nvcc)", name) and has_our_runtime
        if version:  # An NVRTC from a toolkit is recorded without its patch level.
            kept.append(f"{name}=={version}.*" if version.count(".") == 1 else f"{name}=={version}")
        elif is_header or (name == "numpy" and "numba-cuda" in toolchain):
            kept.append(pin)
    return kept


def baseline_libraries(baselines: Sequence[Path], cuda: Sequence[str]) -> list[str]:
    """Pin the first baseline's libraries, if it had this Python and all requirements allow them.

    They were installed together once, so they suit each other; a few of them alone might not.
    """
    versions = _recorded(baselines, "libraries")
    try:
        kept = {name: Version(versions[name]) for name in _KEPT_LIBRARIES if name in versions}
        python = Version(_recorded(baselines, "system")["python"])
    except (ValueError, LookupError, TypeError):
        return []  # The run itself reports a damaged baseline.
    needed = map(Requirement, [*_project()["dependencies"], *cuda])
    is_allowed = all(kept[each.name] in each.specifier for each in needed if each.name in kept)
    if is_allowed and python.release[:2] == sys.version_info[:2]:
        return [f"{name}=={version}" for name, version in kept.items()]
    logging.warning("this Python or this gpuconform cannot use the baseline's libraries")
    return []


def _recorded(baselines: Sequence[Path], group: str) -> dict[str, Any]:
    try:
        return dict(json.loads((baselines[0] / "run.json").read_bytes())["environment"][group])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _baselines(arguments: Sequence[str]) -> list[Path]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--baseline", action="append", nargs="?", const="", default=[])
    parser.add_argument("--runner", nargs="?", default=socket.gethostname())
    parser.add_argument("--store", nargs="?", default=os.environ.get("GPUCONFORM_STORE"))
    given = parser.parse_known_args(arguments)[0]
    named = [ROOT / name for name in given.baseline if name]
    named = named or ([] if "--no-gate" in arguments else _accepted(given.store, given.runner))
    return [path.parent if path.is_file() else path for path in named]  # Or its run.json.


def _accepted(store: str | None, runner: str | None) -> list[Path]:
    """Return the runner's last accepted run; of an object store, the last that was fetched."""
    root = ROOT / Path(store).expanduser() if store else user_data_path("gpuconform") / "store"
    if store and "://" in store:
        root = user_cache_path("gpuconform") / hashlib.sha256(store.encode()).hexdigest()[:16]
    home = root / "machines" / quote(runner or "", safe="")
    return sorted(home.glob("baselines/*/run.json"))[-1:]


@cache
def gpus() -> Gpus | None:
    """Return ``None`` with no GPU. The driver may crash, so a child asks it."""
    try:
        probe = subprocess.run(
            [sys.executable, __file__], capture_output=True, check=True, timeout=_PROBE_SECONDS
        )
    except subprocess.SubprocessError:
        return Gpus(1, 12)  # Every driver takes this; the run will say what is wrong with this one.
    found = re.search(rb"(\d+) (1[23])\s*$", probe.stdout)
    return Gpus(int(found[1]), int(found[2])) if found else None


def _ask_driver() -> Gpus | None:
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
    return Gpus(len(devices), 12 if has_old_gpu or ask("cuDriverGetVersion") < 13000 else 13)


def _cuda_toolchain(report: Path) -> dict[str, str]:
    """Read what can be read: the run itself reports a damaged baseline."""
    try:
        toolchain = json.loads(report.read_bytes())["device"]["toolchain"]
        versions = {part: text for part, text in toolchain.items() if _VERSION.fullmatch(text)}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}
    return versions if "cuda-bindings" in versions else {}


def _pins(extra: str, python: object = None) -> list[str]:
    """Return an extra's requirements on a version of Python: by default, this one."""
    found = re.match(r"\d+\.\d+", str(python))
    system = {"python_version": found[0]} if found else {}
    requirements = map(Requirement, _project()["optional-dependencies"][extra])
    applying = (each for each in requirements if not each.marker or each.marker.evaluate(system))
    return [f"{each.name}{each.specifier}" for each in applying]


def _project() -> dict[str, Any]:
    return dict(tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"])


if __name__ == "__main__":
    print(*_ask_driver() or ())
