"""The roots of the exceptions that gpuconform raises on purpose."""


class GpuconformError(Exception):
    """An expected failure, whose message alone tells the user what is wrong."""


class InputError(GpuconformError, ValueError):
    """Bad usage, or a file or value that cannot be used. Commands exit with status 2."""
