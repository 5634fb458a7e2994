"""Released import path of ``gpuconform.target.icd``."""

from gpuconform.target.icd import (
    embedded_driver,
    installed_drivers,
    is_embedded,
    names_one_driver,
    selecting,
)

__all__ = ["embedded_driver", "installed_drivers", "is_embedded", "names_one_driver", "selecting"]
