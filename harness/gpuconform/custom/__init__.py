"""Users' own kernels, as their manifests describe them. Pure: nothing here touches a driver."""

from gpuconform.custom.cases import Case, Input, Output, Value
from gpuconform.custom.loading import load_manifests
from gpuconform.custom.manifest import FORMS, ManifestError

__all__ = ["FORMS", "Case", "Input", "ManifestError", "Output", "Value", "load_manifests"]
