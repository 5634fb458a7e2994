"""Solution libraries: their files, and the tree that selects from them."""

from gpuconform.gemm.library.files import (
    OVERRIDE_VARIABLE,
    Library,
    LibraryFile,
    code_object_name,
    generic_library,
    libraries_for,
    load_library,
    override_library,
    save_library,
    shipped_library,
)

__all__ = [
    "OVERRIDE_VARIABLE",
    "Library",
    "LibraryFile",
    "code_object_name",
    "generic_library",
    "libraries_for",
    "load_library",
    "override_library",
    "save_library",
    "shipped_library",
]
