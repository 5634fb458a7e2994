"""Skipping a check, always with the name of what is missing."""

import os
from typing import NoReturn

import pytest

from gpuconform.backends import Device, DriverError
from gpuconform.checks.context import is_in_use
from gpuconform.report.model import Missing, in_words
from gpuconform.target import DeviceClass
from gpuconform.target.features import serialised_by

_LACKS = "the device lacks "


class Lacking(pytest.skip.Exception):  # type: ignore[misc, name-defined]
    def __init__(self, capability: str) -> None:
        super().__init__(_LACKS + in_words(capability))
        self.capability = capability


def skip_for(capability: str) -> NoReturn:
    raise Lacking(capability)


def require(device: Device, *capabilities: str) -> None:
    for capability in capabilities:
        if capability not in device.capabilities:
            skip_for(capability)


def require_asynchrony(device: Device) -> None:
    if serialised_by(device.identity.family, os.environ):
        skip_for(Missing.ASYNCHRONY)


def require_sole_use() -> None:
    """Skip what needs a second context, or reads the free memory, beside another program."""
    if is_in_use():
        skip_for(Missing.FREE_MEMORY)


def require_short_launch(device: Device, operations: float, in_doubles: bool = False) -> None:
    """Skip arithmetic that could keep a GPU from its display for as long as a watchdog allows."""
    if device.device_class is not DeviceClass.SMALL_GPU or not device.has_watchdog:
        return
    # NVIDIA and AMD, which tell a warp's size, count whole multiprocessors. Others count far less.
    cores, warp = device.description.core_count or 1, device.description.threads_per_warp
    most = max(cores * (20e9 if warp else 1e9), 20e9) / (8 if in_doubles else 1)
    if operations > most:
        skip_for(f"a GPU without a watchdog, for {operations:.2g} operations in one launch")


def is_memory_taken(device: Device) -> bool:
    """After a failed allocation on a GPU, tell whether another process may be the cause."""
    if device.identity.kind == "cpu":
        return False
    try:
        little = (device.description.device_memory_size or 0) // 10
        return not device.knows_free_memory or device.free_memory() < little
    except DriverError:
        return False


def require_memory(device: Device, nbytes: int, largest: int = 0) -> None:
    """Skip unless ``nbytes`` fit in half the device, and ``largest`` in one allocation.

    Memory that the device has but that is not free makes a gate inconclusive.
    """
    description = device.description
    if largest > (description.allocation_size_limit or largest):
        skip_for(f"room for one allocation of {largest} bytes")
    if nbytes > (description.device_memory_size or 0) // 2:
        skip_for(f"{2 * nbytes} bytes of memory")
    if nbytes > 0.9 * (device.free_memory() - device.reserved_bytes):
        skip_for(Missing.FREE_MEMORY)
