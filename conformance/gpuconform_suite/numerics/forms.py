"""One expression at one type and vector width, and its text in a kernel."""

from string import Template
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ALL_WIDTHS = (1, 2, 3, 4, 8, 16)
STORED_HALF = "stored_half"
"""A half that is only loaded or stored, which needs no half arithmetic."""
DTYPES: dict[str, np.dtype[Any]] = {
    "char": np.dtype(np.int8),
    "uchar": np.dtype(np.uint8),
    "short": np.dtype(np.int16),
    "ushort": np.dtype(np.uint16),
    "int": np.dtype(np.int32),
    "uint": np.dtype(np.uint32),
    "long": np.dtype(np.int64),
    "ulong": np.dtype(np.uint64),
    "half": np.dtype(np.float16),
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
    STORED_HALF: np.dtype(np.float16),
}
INTEGERS = tuple(name for name, dtype in DTYPES.items() if dtype.kind in "iu")
CAPABILITIES = {"half": "fp16", "double": "fp64", "long": "int64", "ulong": "int64"}


def integer_like(type_name: str, kind: str, scale: int = 1) -> str:
    """Name the signed (``i``) or unsigned (``u``) type of ``scale`` times this type's size."""
    wanted = np.dtype(f"{kind}{DTYPES[type_name].itemsize * scale}")
    return next(name for name in INTEGERS if DTYPES[name] == wanted)


def spell(type_name: str, width: int = 1) -> str:
    """Name a type in a program that includes ``numerics/schar.h``."""
    name = "ushort" if type_name == STORED_HALF else type_name
    if width > 1:
        return f"{name}{width}"
    return "schar" if name == "char" else name


class Form(NamedTuple):
    """An expression in ``x``, ``y`` and ``z``, or statements that write ``*out``.

    In the body, ``$T`` is the type of ``x``, ``$R`` the result's, and ``$n`` the width's suffix.
    ``$truth(...)`` is 1 for a true comparison, which in a vector gives -1. ``$first`` after an
    operand makes it a scalar, and every lane of a vector then holds the same operands.
    """

    body: str
    operands: tuple[str, ...]
    result: str
    width: int = 1

    @property
    def has_scalar_operand(self) -> bool:
        return "$first" in self.body

    @property
    def capabilities(self) -> set[str]:
        return {CAPABILITIES[t] for t in (*self.operands, self.result) if t in CAPABILITIES}

    @property
    def text(self) -> str:
        vector = self.width > 1
        return Template(self.body).substitute(
            T=spell(self.operands[0], self.width),
            R=spell(self.result, self.width),
            n=self.width if vector else "",
            truth="-" if vector else "",
            first=".s0" if vector else "",
        )

    @property
    def label(self) -> str:
        """The name of its sub-case, such as ``pow(x, y) on float4``."""
        text = Template(self.body).substitute(T="T", R=self.result, n="", truth="", first=".s0")
        return f"{text} on {self.operands[0]}{self.width if self.width > 1 else ''}"

    def statements(self) -> str:
        loads = [
            f"OPERAND({spell(type_name, self.width)}, {name});"
            for type_name, name in zip(self.operands, "xyz", strict=False)
        ]
        action = self.text if self.text.endswith(";") else f"*out = {self.text};"
        return " ".join([*loads, f"RESULT({spell(self.result, self.width)});", action])
