"""Quantiles of Student's t. Importing SciPy for them would take much of a gate's one second."""

import math
from functools import cache

_MOST_DEGREES = 200
"""Fewer degrees of freedom only widen a bound, and beyond this by very little."""


def t_quantile(tail: float, degrees: int) -> float:
    """Return the t that is exceeded with probability ``tail``."""
    return _quantile(tail, _MOST_DEGREES if degrees > _MOST_DEGREES else degrees or 1)


@cache
def _quantile(tail: float, degrees: int) -> float:
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        if _central_probability(angle, degrees) < 1 - 2 * tail:
            low = angle
        else:
            high = angle
    return math.sqrt(degrees) * math.tan(high)


def _central_probability(angle: float, degrees: int) -> float:
    """P(|T| < √degrees · tan(angle)), which is a finite series in the angle's cosine."""
    odd = degrees % 2
    cosine = math.cos(angle)
    term, total = cosine**odd, 0.0
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    series = math.sin(angle) * total
    return (angle + series) * 2 / math.pi if odd else series
