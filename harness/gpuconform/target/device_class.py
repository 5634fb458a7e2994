"""The classes of device by which work is sized."""

from enum import IntEnum

from gpuconform.device import DeviceDescription

# An L4, the smallest current data-centre GPU, has 58; a GeForce RTX 4060 has 24.
_LEAST_CORES_OF_A_LARGE_GPU = 40


class DeviceClass(IntEnum):
    """In rising order of the work that a device can be given."""

    INTERPRETER = 0
    """It interprets kernels, about a thousand times slower than a CPU runs them."""
    EMULATOR = 1
    """A graphics driver that imitates a GPU on the CPU."""
    CPU = 2
    SMALL_GPU = 3
    """A GPU with few multiprocessors, or one whose display puts a watchdog on kernels."""
    LARGE_GPU = 4


def class_of_gpu(description: DeviceDescription, has_watchdog: bool) -> DeviceClass:
    is_large = (description.core_count or 0) >= _LEAST_CORES_OF_A_LARGE_GPU and not has_watchdog
    return DeviceClass.LARGE_GPU if is_large else DeviceClass.SMALL_GPU
