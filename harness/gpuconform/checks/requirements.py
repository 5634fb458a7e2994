"""Skipping a check, always with the name of what is missing."""

from typing import NoReturn

import pytest

from gpuconform.backends import Device
from gpuconform.report.model import FREE_MEMORY

SKIP_PREFIX = "the device lacks "


class Lacking(pytest.skip.Exception):  # type: ignore[misc, name-defined]
    def __init__(self, capability: str) -> None:
        super().__init__(SKIP_PREFIX + capability)
        self.capability = capability


def skip_for(capability: str) -> NoReturn:
    raise Lacking(capability)


def require(device: Device, *capabilities: str) -> None:
    for capability in capabilities:
        if capability not in device.capabilities:
            skip_for(capability)


def require_memory(device: Device, nbytes: int, largest: int = 0) -> None:
    """Skip unless ``nbytes`` fit in half the device, and ``largest`` in one allocation.

    Memory that the device has but that is not free makes a gate inconclusive.
    """
    description = device.description
    if largest > (description.allocation_size_limit or largest):
        skip_for(f"room for one allocation of {largest} bytes")
    if nbytes > (description.device_memory_size or 0) // 2:
        skip_for(f"{2 * nbytes} bytes of memory")
    if nbytes > 0.9 * device.free_memory():
        skip_for(FREE_MEMORY)
