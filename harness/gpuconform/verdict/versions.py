"""Released import path of ``gpuconform.versions``."""

from gpuconform.versions import Comparison, Version, in_range, parse_range

__all__ = ["Comparison", "Version", "in_range", "parse_range"]
