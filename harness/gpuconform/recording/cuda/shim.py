"""Putting ``shim.c`` between a program and the CUDA driver."""

import json
import os
from pathlib import Path

from gpuconform.recording import link

LAUNCHERS = tuple(
    f"cuLaunch{kind}{suffix}"
    for kind in ("Kernel", "CooperativeKernel", "KernelEx")
    for suffix in ("", "_ptsz")
)
_HOOKED = f"""{" ".join(LAUNCHERS)} cuGetProcAddress cuGetProcAddress_v2
    cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuModuleUnload
    cuLibraryLoadData cuLibraryLoadFromFile cuLibraryUnload cuLibraryGetModule
    cuModuleGetFunction cuLibraryGetKernel cuKernelGetFunction
    cuTexObjectCreate cuSurfObjectCreate""".split()
_CALLED = """cuCtxGetDevice cuDeviceGetAttribute cuDeviceGetName cuDriverGetVersion
    cuFuncGetParamInfo cuKernelGetParamInfo cuModuleGetGlobal_v2 cuLibraryGetGlobal
    cuMemGetAddressRange_v2 cuMemcpyDtoH_v2 cuStreamSynchronize
    cuStreamIsCapturing cuThreadExchangeStreamCaptureMode""".split()  # noqa: SIM905
_FIRST = 192
"""Past the last of OpenCL's indices."""
INDICES = {name: _FIRST + at for at, name in enumerate([*_HOOKED, *_CALLED, "noteSizes"])}
_NAME = "libcuda.so.1"


def install(folder: Path, variables: dict[str, str]) -> None:
    """Do nothing where there is no CUDA driver."""
    if not (real := link.library_named(_NAME, variables)):
        return
    own, driver = folder / "cuda", folder / "cuda-driver.so"
    own.mkdir()
    # A library with no name of its own is depended on by its path, where the real one then lies.
    link.build(driver, {}, "-xc", os.devnull)
    texts = {"DRIVER": str(driver), "HOOKED": " ".join(_HOOKED), "CALLED": " ".join(_CALLED)}
    macros = [f"-D{name}={json.dumps(text, ensure_ascii=False)}" for name, text in texts.items()]
    inputs = Path(__file__).with_name("shim.c"), f"-Wl,-soname,{_NAME},--no-as-needed", driver
    link.build(own / _NAME, INDICES | {"FIRST_INDEX": _FIRST}, *macros, *inputs)
    driver.unlink()
    driver.symlink_to(real)
    (own / "libcuda.so").symlink_to(_NAME)
    link.prepend(variables, "LD_LIBRARY_PATH", own)
