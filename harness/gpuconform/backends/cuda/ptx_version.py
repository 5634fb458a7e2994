"""Which version of PTX a driver reads."""

import re

Version = tuple[int, int]

# PTX ISA, "Release Notes": the version that came with each CUDA release.
_CAME_WITH = {(12, 6): (8, 5), (12, 7): (8, 6), (12, 8): (8, 7), (12, 9): (8, 8)}
_NEWEST_KNOWN = (9, 5)  # A later release need not bring a later version: 12.6 did not.
_DIRECTIVE = re.compile(r"^\.version (\d+)\.(\d+)", re.MULTILINE)
_HINT_OF_8_3 = re.compile(r'\.pragma "used_bytes_mask[^"]*";')


def newest_for(cuda: Version) -> Version:
    """Return the newest PTX that a driver for this CUDA version must accept."""
    major, minor = cuda
    return _CAME_WITH.get(cuda, min((major - 4, minor), _NEWEST_KNOWN))


def declared(ptx: str) -> Version | None:
    found = _DIRECTIVE.search(ptx)
    return (int(found[1]), int(found[2])) if found else None


def relabel(ptx: str, version: Version) -> str:
    return _DIRECTIVE.sub(".version {}.{}".format(*version), ptx, count=1)


def at_most(ptx: str, version: Version) -> str:
    """Lower the declared version. NVRTC declares its own, whatever the instructions need."""
    if version < (8, 3):
        ptx = _HINT_OF_8_3.sub("", ptx)
    return relabel(ptx, min(version, declared(ptx) or version))
