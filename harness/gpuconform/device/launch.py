"""Launch math: which shapes a device accepts, and the shape that covers n elements."""

from gpuconform.device.description import DeviceDescription
from gpuconform.device.geometry import Dim3, Launch
from gpuconform.errors import InputError
from gpuconform.inputs import require_type, whole_number


class LaunchError(InputError):
    """A launch shape that the device or the kernel does not allow."""


def divide_ceil(dividend: int, divisor: int) -> int:
    """Return the exact ceiling of a division of integers."""
    dividend = whole_number("dividend", dividend, LaunchError)
    divisor = whole_number("divisor", divisor, LaunchError)
    if divisor <= 0:
        raise LaunchError(f"cannot divide into parts of {divisor}")
    return -(-dividend // divisor)


def checked_launch(launch: Launch) -> Launch:
    """Return the launch in Python's integers, or raise ``LaunchError`` if it is none."""
    require_type("launch", launch, Launch, LaunchError)
    return Launch(_checked_size("blocks", launch.blocks), _checked_size("threads", launch.threads))


def _checked_size(name: str, size: Dim3) -> Dim3:
    if not (isinstance(size, tuple | list) and 1 <= len(size) <= 3):
        raise LaunchError(f"{name} must be a Dim3, not {type(size).__name__}")
    return Dim3(*(whole_number(f"each axis of {name}", axis, LaunchError) for axis in size))


def group_size_limit(description: DeviceDescription, kernel_limit: int | None = None) -> int:
    """Return the most work-items that one group may hold."""
    require_type("description", description, DeviceDescription, LaunchError)
    if description.threads_per_block_limit is None:
        raise LaunchError("the device's limit on work-items in a group is unknown")
    if kernel_limit is None:
        return description.threads_per_block_limit
    return min(
        description.threads_per_block_limit, whole_number("kernel_limit", kernel_limit, LaunchError)
    )


def thread_dim_ok(
    description: DeviceDescription, threads: Dim3, kernel_limit: int | None = None
) -> bool:
    """Tell whether a group shape fits. Under unknown limits none does."""
    require_type("description", description, DeviceDescription, LaunchError)
    threads = _checked_size("threads", threads)
    if description.thread_dim_limit is None or description.threads_per_block_limit is None:
        return False
    fits_axes = _within(threads, description.thread_dim_limit)
    return fits_axes and threads.volume <= group_size_limit(description, kernel_limit)


def block_dim_ok(description: DeviceDescription, blocks: Dim3) -> bool:
    """Tell whether a grid shape fits. OpenCL states no grid limit: any positive grid does."""
    require_type("description", description, DeviceDescription, LaunchError)
    blocks = _checked_size("blocks", blocks)
    return _within(blocks, description.block_dim_limit or blocks)


def validate_launch(
    description: DeviceDescription,
    launch: Launch,
    kernel_limit: int | None = None,
    required: Dim3 | None = None,
) -> None:
    """Raise ``LaunchError``, naming the limit, unless the launch fits."""
    launch = checked_launch(launch)
    if required not in (None, launch.threads):
        raise LaunchError(f"the kernel requires groups of {required}, not {launch.threads}")
    if not thread_dim_ok(description, launch.threads, kernel_limit):
        raise LaunchError(
            f"a group of {launch.threads} does not fit: each axis must be from 1 to "
            f"{description.thread_dim_limit}, with at most "
            f"{group_size_limit(description, kernel_limit)} work-items in all"
        )
    if not block_dim_ok(description, launch.blocks):
        raise LaunchError(
            f"a grid of {launch.blocks} does not fit: each axis must be from 1 to "
            f"{description.block_dim_limit or 'any size'}"
        )
    bits = description.device_address_bits
    if bits is not None and max(launch.global_size) >= 2**bits:
        raise LaunchError(f"{launch.global_size} work-items overflow {bits} bits")


def calculate_dimensionality(
    description: DeviceDescription, elements: int, kernel_limit: int | None = None
) -> Launch:
    """Return the one-dimensional launch with the fewest groups that covers ``elements``.

    Zero elements give zero groups, which is nothing to launch.
    """
    if (elements := whole_number("elements", elements, LaunchError)) < 0:
        raise LaunchError(f"cannot cover {elements} elements")
    threads = group_size_limit(description, kernel_limit)
    if description.thread_dim_limit is not None:
        threads = min(threads, description.thread_dim_limit.x)
    blocks = divide_ceil(elements, threads)
    if blocks and not block_dim_ok(description, Dim3(blocks)):
        raise LaunchError(f"{elements} elements need {blocks} groups, more than a grid holds")
    return Launch(Dim3(blocks), Dim3(elements if blocks == 1 else threads))


def _within(size: Dim3, limit: Dim3) -> bool:
    return all(0 < axis <= most for axis, most in zip(size, limit, strict=True))
