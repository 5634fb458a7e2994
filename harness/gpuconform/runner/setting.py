"""The environment of a user's workload: the user's own, showing only the devices under test."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from gpuconform.report.model import DeviceInfo
from gpuconform.runner import visibility
from gpuconform.runner.job import Setting, Target
from gpuconform.target import icd

_USERS_OWN = (
    "PYTEST_ADDOPTS",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD",
    "PYTEST_PLUGINS",
    "PYTHONOPTIMIZE",
    "XDG_CACHE_HOME",  # Downloaded models and data sets lie there.
)
_GPU_LISTS = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")
_WITHIN_ROCR = ("GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES")
_COMPILE_CACHES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")


def survey(devices: Sequence[tuple[Target, DeviceInfo]]) -> Setting:
    """Describe a run from the runner's process, and give each target its key in the result."""
    names = {*_USERS_OWN, "OCL_ICD_FILENAMES"}
    for target, info in devices:
        target.device_id = info.id
        names |= visibility.variables_for(target, info).keys()
    return Setting(
        devices={info.id: (target, info) for target, info in devices},
        variables={name: os.environ.get(name) for name in sorted(names)},
        cores=sorted(os.sched_getaffinity(0)),
    )


def for_device(setting: Setting, device_id: str) -> dict[str, str]:
    """Return a worker's environment, changed so that any program takes this device."""
    target, info = setting.devices[device_id]
    selecting = visibility.variables_for(target, info)
    if info.backend == "cuda":
        selecting.setdefault("PYOPENCL_CTX", "nvidia:0")
    if "PYOPENCL_CTX" in selecting:
        selecting["PYOPENCL_TEST"] = selecting["PYOPENCL_CTX"]
    # The worker has those of the driver, and for the embedded PoCL better ones.
    narrowing = {name: value for name, value in selecting.items() if name not in target.variables}
    return _restored(setting, _USERS_OWN) | narrowing | target.narrowing | _naming([info])


def enter(setting: Setting, target: Target) -> Target:
    """Show this process the device alone, and return the target under which it then has it."""
    variables = for_device(setting, target.device_id)
    os.environ.clear()
    os.environ.update(variables)
    own = visibility.narrowed(target)
    return replace(own, index=0, peer=None, peers=[]) if own.backend == "cuda" else own


def for_machine(setting: Setting, device_ids: Sequence[str]) -> dict[str, str]:
    """Return a worker's environment, changed so that a program sees all of these devices."""
    chosen = [setting.devices[device_id] for device_id in device_ids]
    variables = _restored(setting, list(setting.variables))
    each = [visibility.variables_for(*device) for device in chosen]
    for name in _GPU_LISTS:
        if listed := list(dict.fromkeys(filter(None, (own.get(name) for own in each)))):
            variables[name] = ",".join(listed)
        elif all(name in own for own in each):
            variables[name] = ""
    if any(own.get("ROCR_VISIBLE_DEVICES") for own in each):
        variables = {name: text for name, text in variables.items() if name not in _WITHIN_ROCR}
    return variables | _naming([info for _, info in chosen])


def for_any_loader(variables: dict[str, str]) -> dict[str, str]:
    """ocl-icd takes one driver in OCL_ICD_VENDORS. Khronos's and NVIDIA's take only a folder."""
    driver = variables.get("OCL_ICD_VENDORS")
    if not driver or Path(driver).is_dir():
        return variables
    folder = tempfile.mkdtemp(prefix="vendors-")
    Path(folder, "chosen.icd").write_text(icd.library_of(driver) + "\n")
    return variables | {"OCL_ICD_VENDORS": folder + os.sep}


def outside_tox(variables: dict[str, str]) -> dict[str, str]:
    """Put tox's programs last on the PATH, so that ``python3`` is the user's again."""
    if not (folder := variables.get("TOX_ENV_DIR")):
        return variables
    path = sorted(os.get_exec_path(variables), key=lambda each: Path(each).is_relative_to(folder))
    others = {name: value for name, value in variables.items() if name != "VIRTUAL_ENV"}
    return others | {"PATH": os.pathsep.join(path)}


def _restored(setting: Setting, names: Sequence[str]) -> dict[str, str]:
    """No compile cache outlives the run, although the user's cache folder comes back."""
    scratch = Path(os.environ.get("CUDA_CACHE_PATH", "")).parent
    caches = {name: str(scratch / name.lower()) for name in _COMPILE_CACHES}
    variables = {**os.environ, **caches, "PYOPENCL_NO_CACHE": "1"}
    merged = variables | {name: setting.variables[name] for name in names}
    return {name: value for name, value in merged.items() if value is not None}


def _naming(devices: Sequence[DeviceInfo]) -> dict[str, str]:
    ids = ",".join(device.id for device in devices)
    return {"GPUCONFORM_DEVICE": ids, "GPUCONFORM_DEVICE_KIND": devices[0].kind}
