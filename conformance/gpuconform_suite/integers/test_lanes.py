"""Operations that move or combine the lanes of a vector."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pytest

from gpuconform.checks import OpenCLDevice, assert_exact, clause, pick, sized, sub_case
from gpuconform_suite.shared.forms import Array, Form
from gpuconform_suite.shared.samples import FIXED, generator, random_integers
from gpuconform_suite.shared.table import Table

UNSIGNED = pick(["uint"], *[["uchar", "ushort", "uint", "ulong"]] * 2)
SIGNED = [name.removeprefix("u") for name in UNSIGNED]
WIDTHS = pick((4, 16), (2, 4, 8, 16), (2, 4, 8, 16))


class Movement(NamedTuple):
    body: str
    reference: Callable[[Array, Array, Array], Any]
    """Takes and returns arrays that hold a vector in each row."""
    types: list[str] = UNSIGNED

    def forms(self) -> list[Form]:
        return [Form(self.body, (t, t, t), t, width) for t in self.types for width in WIDTHS]

    def content(self) -> object:
        return TABLE.content(self.forms())


def shuffle(source: Array, mask: Array) -> Array:
    return np.take_along_axis(source, (mask % source.shape[1]).astype(int), axis=1)


def half_of(x: Array, which: int) -> Array:
    return np.hsplit(x, 2)[which]


def shift_down(x: Array, y: Array, _: Array) -> Array:
    result = x.copy()
    result[:, 0], result[:, 1] = x[:, 1], y[:, 0]
    return result


# fmt: off
MOVEMENTS = {
    "shuffle": Movement("shuffle(x, z)", lambda x, y, z: shuffle(x, z)),
    "shuffle2": Movement("shuffle2(x, y, z)", lambda x, y, z: shuffle(np.hstack([x, y]), z)),
    "halves": Movement("($T)(x.hi, y.lo)",
                       lambda x, y, z: np.hstack([half_of(x, 1), half_of(y, 0)])),
    "odd_and_even": Movement("($T)(x.odd, y.even)",
                             lambda x, y, z: np.hstack([x[:, 1::2], y[:, ::2]])),
    "in_place": Movement("x.s01 = x.s10; x.s1 = y.s0; *out = x;", shift_down),
    "half_in_place": Movement("x.hi >>= 3; *out = x;",
                              lambda x, y, z: np.hstack([half_of(x, 0), half_of(x, 1) >> 3])),
    "any": Movement("($T)(any(x & y & z))",
                    lambda x, y, z: (x & y & z < 0).any(axis=1, keepdims=True), SIGNED),
    "all": Movement("($T)(all(x | y | z))",
                    lambda x, y, z: (x | y | z < 0).all(axis=1, keepdims=True), SIGNED),
}
# fmt: on
TABLE = Table(form for movement in MOVEMENTS.values() for form in movement.forms())


@clause("OpenCL C, Vector Components; Miscellaneous Vector Functions; Relational Functions")
@pytest.mark.parametrize("movement", MOVEMENTS.values(), ids=list(MOVEMENTS))
def test_lanes(opencl: OpenCLDevice, movement: Movement) -> None:
    rng, count = generator(FIXED), sized(opencl, 512, interpreter=32)

    def check(form: Form, x: Array, y: Array, z: Array) -> None:
        actual, what = TABLE.run(opencl, form, [x, y, z]), form.label
        assert_exact(actual, movement.reference(x, y, z), what, {"x": x, "y": y, "z": z})

    for form in movement.forms():
        if form.capabilities <= opencl.capabilities:
            drawn = random_integers(rng, form.result, 3 * count * form.width)
            sub_case(form.label, check, form, *drawn.reshape(3, count, form.width))
