"""The roots of the exceptions that gpuconform raises on purpose."""

import errno


class GpuconformError(Exception):
    """An expected failure, whose message alone tells the user what is wrong."""


class InputError(GpuconformError, ValueError):
    """Bad usage, or a file or value that cannot be used. Commands exit with status 2."""


def write_error(what: str, error: OSError) -> GpuconformError:
    """Return the error for a file that cannot be written: a full disk is no fault of the input."""
    is_machines = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
    return (GpuconformError if is_machines else InputError)(f"{what}: {error.strerror}")
