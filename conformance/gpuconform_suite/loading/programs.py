"""The area's programs, and what they must compute."""

from collections.abc import Iterator
from functools import cache
from string import Template

import numpy as np

from gpuconform.backends import Kernel, KernelDevice
from gpuconform.checks import Guarded, assert_exact
from gpuconform.loader import Source
from gpuconform_fixtures import kernel_text

NAME = "scramble"
ARITY = 3
_COUNT = 100
_KEY = 0xA5C3_0F17


def scramble(stamp: int = 0) -> Source:
    return Source.from_fixture("loading/scramble.kernel", STAMP=stamp)


@cache
def binary(device: KernelDevice, stamp: int = 0) -> bytes:
    """Return the driver's own compiled form of the kernel."""
    candidate = next(device.candidates(device.spec_for(scramble(stamp), NAME)))
    return device.build(candidate.format, candidate.read()).binary()


def ladder_ptx(version: tuple[int, int], target: str) -> bytes:
    template = Template(kernel_text("loading/ladder.ptx"))
    return template.substitute(version="{}.{}".format(*version), target=target).encode()


def assert_scrambles(kernel: Kernel, stamp: int = 0) -> None:
    out = Guarded(kernel.device, np.uint32, _COUNT)
    kernel.launch_over(_COUNT, out.buffer, np.uint32(_COUNT), np.uint32(_KEY), group=32)
    expected = [((i * 2654435761 ^ _KEY) + stamp) % 2**32 for i in range(_COUNT)]
    assert_exact(
        out.read(), expected, f"the output of the kernel from {kernel.origin or 'a build'}"
    )


def cuda_programs() -> Iterator[Source]:
    yield scramble()
