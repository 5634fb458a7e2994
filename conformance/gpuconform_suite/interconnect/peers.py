"""The selected GPUs, as the one under test sees them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from numpy.typing import NDArray

from gpuconform.checks import CudaDevice, skip_for, sub_case
from gpuconform.checks.context import current_target
from gpuconform.report.model import Missing


def name_of(gpu: CudaDevice) -> str:
    return gpu.identity.pci_address or f"GPU {gpu.ordinal}"


@cache
def selected(cuda: CudaDevice) -> list[CudaDevice]:
    """Return the two or more GPUs that may be used together, in the order of the bus."""
    peers = list(filter(None, map(cuda.runtime.other_gpu, current_target().peers)))
    if not peers:
        skip_for(Missing.SECOND_GPU)
    return sorted([cuda, *peers], key=name_of)


def peers_of(cuda: CudaDevice) -> list[CudaDevice]:
    """Return the others, from the next one on, as in a ring."""
    gpus = selected(cuda)
    place = gpus.index(cuda)
    return gpus[place + 1 :] + gpus[:place]


def require_room(cuda: CudaDevice, *peers: CudaDevice) -> None:
    if not all(map(cuda.runtime.can_open, peers)):
        skip_for(Missing.FREE_MEMORY)


def with_each(
    cuda: CudaDevice, peers: list[CudaDevice], check: Callable[[CudaDevice], None]
) -> None:
    """Give each peer a sub-case, so that one bad link hides no other."""
    require_room(cuda, *peers)
    for peer in peers:
        sub_case(name_of(peer), check, peer)


@contextmanager
def linked(cuda: CudaDevice, peer: CudaDevice) -> Iterator[None]:
    """Enable access both ways, where it is offered, and finish the block's work before it ends."""
    with cuda.runtime.direct_access_to(peer), peer.runtime.direct_access_to(cuda):
        try:
            yield
        finally:
            cuda.synchronize()
            peer.synchronize()


def data_for(sender: CudaDevice, receiver: CudaDevice, nbytes: int) -> NDArray[np.uint8]:
    """Return bytes that no other link or size carries, so that stale memory is never right."""
    generator = np.random.default_rng([sender.ordinal, receiver.ordinal, nbytes])
    return np.frombuffer(generator.bytes(nbytes), np.uint8)
