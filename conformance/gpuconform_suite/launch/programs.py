"""The area's one program."""

from collections.abc import Iterator

import numpy as np

from gpuconform.backends import Buffer, Kernel, KernelDevice
from gpuconform.loader import Source

IDS = Source.from_fixture("launch/ids.kernel")


def idle_kernel(
    device: KernelDevice, name: str = "idle", out: Buffer | None = None, word: int = 0
) -> Kernel:
    """Return a kernel, ready to enqueue, that touches no memory unless ``word`` is given."""
    kernel = device.kernel(IDS, name)
    kernel.set_arguments(out or device.allocate(4), np.uint32(word))
    return kernel


def cuda_programs() -> Iterator[Source]:
    yield IDS
