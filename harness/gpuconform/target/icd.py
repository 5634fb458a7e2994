"""Listing the installed OpenCL drivers as the ICD loader would, without loading any."""

import os
from importlib.util import find_spec
from pathlib import Path

_DEFAULT_VENDORS = "/etc/OpenCL/vendors"


def installed_drivers() -> list[str]:
    """Return each driver as an ``.icd`` file or a library, once."""
    vendors = _vendors()
    drivers = sorted(map(str, vendors.glob("*.icd"))) if vendors.is_dir() else []
    if names_one_driver():
        drivers = [str(vendors)]
    drivers += filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep))
    return list({library_of(driver): driver for driver in drivers}.values())


def names_one_driver() -> bool:
    """Tell whether the user chose a driver, in whose place the embedded one must not run."""
    return bool(os.environ.get("OCL_ICD_VENDORS")) and not _vendors().is_dir()


def embedded_driver() -> str | None:
    """Return the PoCL that ``pyopencl[pocl]`` installs, where that wheel exists."""
    spec = find_spec("pyopencl")
    libraries = Path(spec.origin).parent.glob(".libs/libpocl*") if spec and spec.origin else []
    return next((str(library) for library in libraries), None)


def is_embedded(driver: str) -> bool:
    embedded = embedded_driver()
    return embedded is not None and Path(library_of(driver)).name == Path(embedded).name


def selecting(driver: str) -> dict[str, str]:
    """Return the variables under which a process sees this driver and no other."""
    return {"OCL_ICD_VENDORS": driver, "PYOPENCL_NO_CACHE": "1"}


def _vendors() -> Path:
    folder = Path(os.environ.get("OPENCL_VENDOR_PATH") or _DEFAULT_VENDORS)
    chosen = os.environ.get("OCL_ICD_VENDORS")
    if not chosen:
        return folder
    return (
        folder / chosen if chosen.endswith(".icd") and (folder / chosen).exists() else Path(chosen)
    )


def library_of(driver: str) -> str:
    try:
        return (
            Path(driver).read_text(errors="replace").strip() if driver.endswith(".icd") else driver
        )
    except OSError:
        return driver
