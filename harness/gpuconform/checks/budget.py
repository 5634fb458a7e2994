"""How much work a check does: by the profile, and by the class of the device."""

from typing import TypeVar

from gpuconform.backends import Device
from gpuconform.checks.context import suite_options
from gpuconform.report.model import ProfileName
from gpuconform.runner.options import PROFILES

T = TypeVar("T")


def sized(
    device: Device,
    most: T,
    *,
    small_gpu: T | None = None,
    cpu: T | None = None,
    emulator: T | None = None,
    interpreter: T | None = None,
) -> T:
    """Return the value for the device's class, or else for the next stronger class that has one.

    Any of them may come from ``pick``. A size must be the same on both sides of an upgrade, so
    it must not follow from a figure that another driver may report differently.
    """
    by_class = (interpreter, emulator, cpu, small_gpu)
    return next((value for value in by_class[device.device_class :] if value is not None), most)


def reaches(profile: ProfileName) -> bool:
    """Tell whether the run is at least as deep as a profile."""
    return PROFILES.index(suite_options().profile) >= PROFILES.index(profile)
