"""Released import path of ``gpuconform.report.identity``."""

from gpuconform.report.identity import (
    EMBEDDED_FAMILY,
    Key,
    Pair,
    hardware_model,
    lineage,
    pair_devices,
    same_machine,
)

__all__ = [
    "EMBEDDED_FAMILY",
    "Key",
    "Pair",
    "hardware_model",
    "lineage",
    "pair_devices",
    "same_machine",
]
