"""Launches whose blocks are all resident at once, so that they may wait for each other."""

from typing import TYPE_CHECKING, cast

from gpuconform.backends.interface import Kernel
from gpuconform.device import Launch

if TYPE_CHECKING:
    from gpuconform.backends.cuda.kernel import CudaKernel


def enqueue_cooperative(kernel: Kernel, launch: Launch) -> None:
    """Enqueue with the arguments already set. The driver refuses a grid that does not fit."""
    own = cast("CudaKernel", kernel)
    packed = own.parameters()
    shape = (*launch.blocks, *launch.threads, packed.shared_bytes)
    stream = own.device.stream
    own.device.call("cuLaunchCooperativeKernel", own.handle, *shape, stream, packed.address)
