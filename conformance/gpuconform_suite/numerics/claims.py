"""What a device promises about a floating-point type."""

from enum import IntFlag
from functools import cache
from typing import NamedTuple

from gpuconform.backends import Device
from gpuconform.checks import require, skip_for
from gpuconform_suite.numerics.forms import CAPABILITIES

_CONFIG_QUERIES = {
    "half": "HALF_FP_CONFIG",
    "float": "SINGLE_FP_CONFIG",
    "double": "DOUBLE_FP_CONFIG",
}


class Config(IntFlag):
    """The bits of ``cl_device_fp_config`` that decide a verdict."""

    DENORM = 1
    INF_NAN = 2
    ROUND_TO_NEAREST = 4
    CORRECTLY_ROUNDED_DIVIDE_SQRT = 128


class Claims(NamedTuple):
    config: Config = ~Config(0)
    embedded: bool = False
    cuda: bool = False

    @property
    def flushes(self) -> bool:
        return Config.DENORM not in self.config


@cache
def claims_of(device: Device, type_name: str) -> Claims:
    """Skip the check unless the device has the type, with IEEE rounding and special values."""
    if type_name in CAPABILITIES:
        require(device, CAPABILITIES[type_name])
    if device.identity.backend == "cuda" or type_name not in _CONFIG_QUERIES:
        return Claims(cuda=device.identity.backend == "cuda")
    queries = device.queries()
    config = Config(queries.get(_CONFIG_QUERIES[type_name], 0))
    for flag in (Config.INF_NAN, Config.ROUND_TO_NEAREST):
        if flag not in config:
            skip_for(f"CL_FP_{flag.name} for {type_name}")
    return Claims(config, embedded=queries["PROFILE"] != "FULL_PROFILE")
