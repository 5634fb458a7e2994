"""Single operations on megabytes, on hundreds of them, and past 2 and 4 GiB."""

import psutil
import pytest

from gpuconform.backends import KernelDevice
from gpuconform.checks import FULL, STANDARD, clause, require_memory, skip_for
from gpuconform.report.model import Missing
from gpuconform_suite.memory.fills import check_fill
from gpuconform_suite.memory.routes import MAIN_ROUTES, Route
from gpuconform_suite.memory.spans import MIB, Span

pytestmark = clause("OpenCL API, Buffer Objects", cuda="CUDA Driver API, Memory Management")

SIZES = [
    pytest.param(4 * MIB, id="4MiB"),
    pytest.param(32 * MIB, id="32MiB", marks=STANDARD),
    pytest.param(256 * MIB, id="256MiB", marks=STANDARD),
    pytest.param(2048 * MIB, id="2GiB", marks=FULL),
    pytest.param(4096 * MIB, id="4GiB", marks=FULL),
]
_SLACK = MIB
_LARGEST_FOR_BOTH_SHAPES = 4 * MIB


def spans_past(size: int) -> list[Span]:
    """Return an uneven span a little over ``size`` and, where that is cheap, an even one too."""
    uneven = Span(size + 65536 + 13, 4099, 67, tail=4096)
    return [Span(size, tail=4096), uneven] if size <= _LARGEST_FOR_BOTH_SHAPES else [uneven]


def require_room(device: KernelDevice, size: int, copies: int) -> None:
    """Any of the copies may be on the device or on the host."""
    needed = copies * (size + _SLACK)
    require_memory(device, needed, largest=size + _SLACK)
    host = psutil.virtual_memory()
    if needed > host.total // 2:
        skip_for(f"a host with {2 * needed} bytes of memory")
    if needed > 0.8 * host.available:
        skip_for(Missing.FREE_MEMORY)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("route", MAIN_ROUTES)
def test_large_copy(device: KernelDevice, route: Route, size: int) -> None:
    if route.is_slow_on(device):
        skip_for("the speed for a kernel to copy megabytes")
    require_room(device, size, copies=2)
    route.check(device, spans_past(size))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("pattern_size", [1, 4])
def test_large_fill(device: KernelDevice, pattern_size: int, size: int) -> None:
    require_room(device, size, copies=1)
    for span in spans_past(size):
        check_fill(device, b"\xc3\x1d\x72\x9a"[:pattern_size], span)
