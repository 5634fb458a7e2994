"""Users' own kernels and commands, from their manifests. Nothing here loads a driver."""

from gpuconform.custom.cases import Case, Input, Output, Value
from gpuconform.custom.commands import Command
from gpuconform.custom.loading import load_commands, load_manifests
from gpuconform.custom.manifest import FORMS, ManifestError

__all__ = [
    "FORMS",
    "Case",
    "Command",
    "Input",
    "ManifestError",
    "Output",
    "Value",
    "load_commands",
    "load_manifests",
]
