"""What a device promises about a floating-point type."""

from enum import IntFlag
from functools import cache
from typing import NamedTuple

from gpuconform.backends import KernelDevice
from gpuconform.checks import require, skip_for
from gpuconform.scalars import FLOATS
from gpuconform_suite.shared.forms import needs_of

_CONFIG_QUERIES = {name: f"{name.replace('float', 'single').upper()}_FP_CONFIG" for name in FLOATS}


class Config(IntFlag):
    """The bits of ``cl_device_fp_config`` that decide a verdict."""

    DENORM = 1
    INF_NAN = 2
    ROUND_TO_NEAREST = 4
    CORRECTLY_ROUNDED_DIVIDE_SQRT = 128


class Claims(NamedTuple):
    config: Config = ~Config(0)
    embedded: bool = False
    mandated: bool = True
    """Whether a standard bounds its errors. If not, its vendor only publishes what it has seen."""

    @property
    def flushes(self) -> bool:
        return Config.DENORM not in self.config


@cache
def claims_of(device: KernelDevice, type_name: str) -> Claims:
    """Skip the check unless the device has the type, with IEEE rounding and special values."""
    require(device, *needs_of(type_name))
    if not device.dialect.mandates_accuracy or type_name not in _CONFIG_QUERIES:
        return Claims(mandated=device.dialect.mandates_accuracy)
    queries = device.queries()
    config = Config(queries.get(_CONFIG_QUERIES[type_name], 0))
    for flag in (Config.INF_NAN, Config.ROUND_TO_NEAREST):
        if flag not in config:
            skip_for(f"CL_FP_{flag.name} for {type_name}")
    return Claims(config, embedded=queries["PROFILE"] != "FULL_PROFILE")
