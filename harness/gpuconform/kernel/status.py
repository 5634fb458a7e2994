"""Released import path of ``ClStatus``."""

from gpuconform.target.statuses import ClStatus

__all__ = ["ClStatus"]
