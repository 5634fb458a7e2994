"""One expression at one type and vector width, and its text in a kernel."""

from string import Template
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuconform.scalars import SCALARS

Array = NDArray[Any]

STORED_HALF = "stored_half"
"""A half that is only loaded or stored, which needs no half arithmetic."""
DTYPES = {name: scalar.dtype for name, scalar in SCALARS.items()} | {STORED_HALF: np.dtype("f2")}


def needs_of(type_name: str) -> tuple[str, ...]:
    return () if type_name == STORED_HALF else SCALARS[type_name].needs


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
        return {need for t in (*self.operands, self.result) for need in needs_of(t)}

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
