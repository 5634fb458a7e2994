"""Every CUDA program of the area."""

from collections.abc import Iterator

from gpuconform.loader import Source

# How the built-in functions' names go on after tex or surf, and their coordinates.
_ACCESSES = {
    "1d": ("1D", "p[0]"),
    "2d": ("2D", "p[0], p[1]"),
    "3d": ("3D", "p[0], p[1], p[2]"),
    "1d_layered": ("1DLayered", "p[0], (int)p[1]"),
    "2d_layered": ("2DLayered", "p[0], p[1], (int)p[2]"),
}
_FETCHES = {
    **_ACCESSES,
    "linear": ("1Dfetch", "(int)p[0]"),
    "mipmap": ("2DLod", "p[0], p[1], p[2]"),
}

TEXTURES = {
    kind: Source.from_fixture("images/cuda_textures.cu", FETCH=f"tex{name}", AT=at)
    for kind, (name, at) in _FETCHES.items()
}
SURFACES = {
    kind: Source.from_fixture(
        "images/cuda_surfaces.cu", READ=f"surf{name}read", WRITE=f"surf{name}write", AT=at
    )
    for kind, (name, at) in _ACCESSES.items()
}


def cuda_programs() -> Iterator[Source]:
    yield from (*TEXTURES.values(), *SURFACES.values())
