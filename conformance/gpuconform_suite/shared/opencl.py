"""What checks of OpenCL's own calls and language versions share."""

import numpy as np

from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import Api
from gpuconform.checks import OpenCLDevice, skip_for
from gpuconform.loader import Source

Version = tuple[int, int]
_NAME_VERSION = np.dtype([("version", np.uint32), ("name", "S64")])
_ABANDONED: list[object] = []


def api_of(device: OpenCLDevice, since: Version = (1, 2)) -> Api:
    """Return the device's C API, or skip if the device is older than the calls to be made."""
    if device.version < since:
        skip_for("OpenCL {}.{}".format(*since))
    return device.api


def newer(device: OpenCLDevice, source: Source, feature: str) -> Source:
    """Select OpenCL C 2.0, or 3.0 with an optional feature. Skip if the device has neither."""
    return device.in_newer_language(source, feature) or skip_for(feature)


def languages(device: OpenCLDevice) -> list[Version]:
    """Return the versions of OpenCL C that the device claims and that ``-cl-std`` can name."""
    if device.version >= (3, 0):
        answer = device.api.query(
            "clGetDeviceInfo", device.api.device, cl.DEVICE_OPENCL_C_ALL_VERSIONS
        )
        packed = np.frombuffer(answer, _NAME_VERSION)["version"].tolist()
        return sorted({(each >> 22, each >> 12 & 1023) for each in packed} - {(1, 0)})
    newest = device.api.text("clGetDeviceInfo", device.api.device, cl.DEVICE_OPENCL_C_VERSION)
    return [each for each in ((1, 1), (1, 2), (2, 0)) if "OpenCL C {}.{}".format(*each) <= newest]


def abandon(*objects: object) -> None:
    """Never release these: a command of theirs waits for good, and a release might wait for it."""
    _ABANDONED.extend(objects)
