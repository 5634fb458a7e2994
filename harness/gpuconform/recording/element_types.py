"""Telling what numbers a buffer holds, from the type that its kernel declares and from its data."""

import re

import numpy as np

from gpuconform.custom.recordings import Image

_SCALARS = {"half": "float16", "float": "float32", "double": "float64"} | {
    sign + name: f"{sign}int{bits}"
    for name, bits in {"char": 8, "short": 16, "int": 32, "long": 64}.items()
    for sign in ("", "u")
}
_SCALAR = re.compile(rf"(?:atomic_)?({'|'.join(_SCALARS)})(?:2|3|4|8|16)?")
_CHANNELS = {
    **dict.fromkeys((0x10D0, 0x10D7), "int8"),
    **dict.fromkeys((0x10D1, 0x10D8), "int16"),
    **dict.fromkeys((0x10D3, 0x10DB), "uint16"),
    0x10D9: "int32",
    0x10DC: "uint32",
    0x10DD: "float16",
    0x10DE: "float32",
}
_NORMALISED = range(0x10D0, 0x10D7)


def of_image(image: Image) -> str:
    return _CHANNELS.get(image.channel_type, "uint8")


def is_normalised(image: Image | None) -> bool:
    return image is not None and image.channel_type in _NORMALISED


def of_buffer(declared: str, source: str, data: bytes) -> tuple[str, bool]:
    """Return the type of the elements, and whether integers lie among its floats.

    Drivers name a typedef or a struct as it was written, and its definition may depend on macros.
    So the source gives the candidates, and the data choose among them.
    """
    found = _candidates(declared.replace("unsigned ", "u"), source, set())
    may_be_double = "double" in source or not source
    found = found or {"float32", "uint32", *["float64"] * may_be_double}
    found = {each for each in found if len(data) % np.dtype(each).itemsize == 0} or {"uint8"}
    floats = sorted(each for each in found if each.startswith("float"))
    if len(found) == 1 or not floats:
        return min(found, key=lambda each: (np.dtype(each).itemsize, each)), False
    fitting = [each for each in ("float32", "float64") if each in floats and _fits(data, each)]
    if fitting:
        return fitting[0], len(floats) < len(found)
    return ("float32" if "float32" in floats and len(floats) < len(found) else floats[0]), True


def of_data(data: bytes) -> tuple[str, bool]:
    """The same from the data alone, since machine code declares nothing."""
    names = ("float32", "float64")
    if name := next(
        (n for n in names if len(data) % np.dtype(n).itemsize == 0 and _fits(data, n)), ""
    ):
        return name, True
    if len(data) % 4 or np.frombuffer(data, np.uint8).max() <= 1 < np.frombuffer(data, "u4").max():
        return "uint8", False
    words = np.frombuffer(data, np.int32)
    is_wide = len(words) % 2 == 0 and np.array_equal(words[1::2], words[::2] >> 31)
    return "int64" if is_wide else "int32", False


def _fits(data: bytes, name: str) -> bool:
    values = np.frombuffer(data, name)
    if name == "float32" and not values[::2].view(np.uint32).any() and len(data) % 8 == 0:
        return False  # These are the empty halves of round doubles.
    with np.errstate(invalid="ignore"):
        sizes = np.abs(values[values != 0])
        return not sizes.size or bool(np.mean((sizes > 1e-18) & (sizes < 1e18)) > 0.8)


def _candidates(declaration: str, source: str, seen: set[str]) -> set[str]:
    found = set()
    for word in set(re.findall(r"[A-Za-z_]\w*", declaration)) - seen:
        seen.add(word)
        if scalar := _SCALAR.fullmatch(word):
            found.add(_SCALARS[scalar[1]])
            continue
        definitions = (
            rf"typedef\s+([\w \t]+?)\s+{word}\s*;|#\s*define\s+{word}[ \t]+(\w+)\s*$"
            rf"|(?:struct|union)\s+{word}\s*\{{([^}}]*)\}}|typedef[^{{;]*\{{([^}}]*)\}}[^;]*\b{word}\s*;"
        )
        for groups in re.findall(definitions, source, re.MULTILINE):
            found |= _candidates(" ".join(groups), source, seen)
    return found
