"""The functions of whole vectors, and the blends, whose limits are not plain ULP counts."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuconform_suite.numerics.ulp import ulp
from gpuconform_suite.shared.forms import DTYPES, Array, Form

_EPSILON = float(np.finfo(np.float32).eps)


class Formula(NamedTuple):
    """A function of vectors. ``bound`` takes the exact result, the width and the operands."""

    body: str
    widths: tuple[int, ...]
    reference: Callable[..., Any]
    bound: Callable[..., Any]
    type_name: str = "float"

    def forms(self) -> list[Form]:
        operands = (self.type_name,) * 3
        return [Form(self.body, operands, self.type_name, width) for width in self.widths]


def _ulps(base: float, per_lane: float, type_name: str = "float") -> Callable[..., Array]:
    return lambda exact, width, *_: (base + per_lane * width) * ulp(exact, DTYPES[type_name])


def _of_largest_square(epsilons: Callable[[int], int]) -> Callable[..., Array]:
    def bound(exact: Array, width: int, x: Array, y: Array, _: Array) -> Any:
        largest = np.maximum(abs(x), abs(y)).max(axis=1, keepdims=True)
        return largest**2 * epsilons(width) * _EPSILON

    return bound


def _two_roundings(exact: Array, width: int, x: Array, y: Array, _: Array) -> Any:
    """Half an ULP of the product, and half of the sum, which may then lie in the next binade."""
    single = np.dtype(np.float32)
    return ulp(x * y, single) / 2 + ulp(exact, single)


def _length(x: Array, *_: Array) -> Any:
    return np.linalg.norm(x, axis=1, keepdims=True)


def _cross(x: Array, y: Array, _: Array) -> Array:
    result = np.zeros_like(x)
    result[:, :3] = np.cross(x[:, :3], y[:, :3])
    return result


def _smoothstep(x: Array, *_: Array) -> Any:
    t = np.clip((x + 2) / 7, 0, 1)
    return t * t * (3 - 2 * t)


_POINTS = (1, 2, 3, 4)
_BLENDS = (1, 4, 16)
# fmt: off
FORMULAS = {
    "dot": Formula("($T)dot(x, y)", _POINTS, lambda x, y, z: (x * y).sum(axis=1, keepdims=True),
                   _of_largest_square(lambda width: 2 * width - 1)),
    "cross": Formula("cross(x, y)", (3, 4), _cross, _of_largest_square(lambda _: 3)),
    "length": Formula("($T)length(x)", _POINTS, _length, _ulps(2.75, 0.5)),
    "distance": Formula("($T)distance(x, y)", _POINTS, lambda x, y, z: _length(x - y),
                        _ulps(2.5, 2)),
    "normalize": Formula("normalize(x)", _POINTS, lambda x, y, z: x / _length(x), _ulps(2, 1)),
    "mad": Formula("mad(x, y, z)", _BLENDS, lambda x, y, z: x * y + z, _two_roundings),
    "mix": Formula("mix(x, y, fabs(z) * 0.125f)", _BLENDS,
                   lambda x, y, z: x + (y - x) * abs(z) / 8, lambda *_: 1e-3),
    "smoothstep": Formula("smoothstep(-2.0f, 5.0f, x)", _BLENDS, _smoothstep, lambda *_: 1e-5),
}
# fmt: on
OF_DOUBLES = {
    name: FORMULAS[name]._replace(bound=_ulps(base + 0.5, per_lane, "double"), type_name="double")
    for name, base, per_lane in (("length", 5.5, 1), ("distance", 5.5, 2), ("normalize", 4.5, 1))
}
"""Each bound has half an ULP for the reference, which is rounded to a double."""
