"""What this process tests, and how deeply. A process has one device, so this is global."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from hypothesis import strategies as st

from gpuconform.backends import Device, KernelDevice, load_driver
from gpuconform.runner.job import Target
from gpuconform.runner.options import RunOptions
from gpuconform.target import OPENCL_C, Dialect, backend_named

T = TypeVar("T")

_RESERVED_SHARE = 0.75
"""Of the free memory of a device that another program is using."""


@dataclass
class _Context:
    options: RunOptions
    target: Target | None = None


_context = _Context(RunOptions())


def configure(options: RunOptions, target: Target | None) -> None:
    _context.options, _context.target = options, target
    current_device.cache_clear()


def suite_options() -> RunOptions:
    """Return the profile, seed, workload and so on. They are known before collection."""
    return _context.options


def current_target() -> Target:
    if _context.target is None:
        raise RuntimeError("no device is selected: load the gpuconform.checks.plugin plugin")
    return _context.target


def current_dialect() -> Dialect:
    """Return the language of the kernels. For the host, which has none, that is OpenCL C."""
    return backend_named(current_target().backend).dialect or OPENCL_C


@cache
def current_device() -> Device:
    """Return the device under test, loading its driver on first use."""
    target = current_target()
    device = load_driver(target.backend).open_device(target.index)
    if is_in_use():
        device.reserved_bytes = int(_RESERVED_SHARE * device.free_memory())
    return device


def is_in_use() -> bool:
    """Tell whether another program was using the device when the run began."""
    target = _context.target
    return bool(target and target.info and target.info.in_use)


def has_twin() -> bool:
    """Tell whether another device of the run gets the same inputs as this one."""
    return bool(_context.target and _context.target.has_twin)


def wait_for_device() -> None:
    """Wait for enqueued work, so that a late error lands on the check that caused it."""
    if isinstance(device := current_device(), KernelDevice):
        device.synchronize()


def pick(smoke: T, standard: T, full: T) -> T:
    """Return the value for the current profile."""
    return {"smoke": smoke, "standard": standard, "full": full}[suite_options().profile]


def from_device(strategy_for: Callable[[Any], st.SearchStrategy[T]]) -> st.SearchStrategy[T]:
    """Build a strategy from the device, once it is first drawn from."""
    return st.just(None).flatmap(cache(lambda _: strategy_for(current_device())))
