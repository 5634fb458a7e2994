"""The oracles of the numerics area, against mpmath and Python's exact arithmetic."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from mpmath import libmp

from gpuconform.scalars import INTEGERS
from gpuconform_suite.numerics import references, samples
from gpuconform_suite.numerics.approximate import APPROXIMATE
from gpuconform_suite.numerics.claims import Claims
from gpuconform_suite.numerics.rounding import MODES, Exact, exact_sqrt, to_integer
from gpuconform_suite.numerics.ulp import confirmed, ulp_errors
from gpuconform_suite.shared.forms import DTYPES
from gpuconform_suite.shared.samples import FIXED, random_integers

INF, NAN = math.inf, math.nan
MPMATH_MODES = {"rte": "n", "rtz": "d", "rtp": "c", "rtn": "f"}
BY_NAME = {operation.name: operation for operation in APPROXIMATE}


@pytest.fixture(autouse=True)
def _quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def drawn(sampler, type_name, count):
    return samples.draw(sampler, type_name, count, FIXED)


@pytest.mark.parametrize("operation", [o for o in APPROXIMATE if o.precise], ids=lambda o: o.name)
@pytest.mark.parametrize("type_name", ["float", "double"])
def test_the_estimate_agrees_with_mpmath(operation, type_name):
    operands, estimate = operation.cases(drawn(operation.sampler, type_name, 150))
    general = references.finite_nonzero(estimate, *operands) & (abs(estimate) > 1e-300)
    assert general.sum() > 20
    with mpmath.workprec(200):
        for index in np.flatnonzero(general)[-100:]:
            exact = operation.precise(mpmath.mp, *(mpmath.mpf(v[index].item()) for v in operands))
            assert abs(estimate[index].item() / exact - 1) < 2.0**-48


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("sinpi", [3.0], 0.0),
        ("sinpi", [-3.0], -0.0),
        ("cospi", [1.5], 0.0),
        ("tanpi", [1.0], -0.0),
        ("tanpi", [-1.0], 0.0),
        ("tanpi", [2.0], 0.0),
        ("tanpi", [0.5], INF),
        ("tanpi", [1.5], -INF),
        ("tanpi", [-0.5], -INF),
        ("atan2pi", [-INF, -INF], -0.75),
        ("pow", [-1.0, INF], 1.0),
        ("pow", [-0.0, -3.0], -INF),
        ("pow", [-0.0, 0.5], 0.0),
        ("pow", [-INF, 0.5], INF),
        ("pown", [NAN, 0.0], 1.0),
        ("powr", [1.0, INF], NAN),
        ("powr", [0.0, 0.0], NAN),
        ("powr", [-0.0, -1.0], INF),
        ("rootn", [-0.0, -3.0], -INF),
        ("rootn", [-0.0, 2.0], 0.0),
        ("rootn", [-4.0, 2.0], NAN),
        ("rootn", [4.0, 0.0], NAN),
        ("tgamma", [-0.0], -INF),
        ("tgamma", [-2.0], NAN),
        ("lgamma", [-2.0], INF),
        ("hypot", [INF, NAN], INF),
    ],
)
def test_prescribed_results(name, operands, expected):
    (result,) = BY_NAME[name].reference(*(np.array([value]) for value in operands))
    assert repr(float(result)) == repr(expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("type_name", ["float", "double"])
def test_integers_round_as_mpmath_rounds_them(type_name, mode):
    values = random_integers(np.random.default_rng(1), "long", 2000)
    bits = np.finfo(DTYPES[type_name]).nmant + 1
    expected = [libmp.to_int(libmp.from_int(v, bits, MPMATH_MODES[mode])) for v in values.tolist()]
    assert Exact.of_array(values).rounded(DTYPES[type_name], mode).tolist() == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (1e6, [INF, 65504, INF, 65504]),
        (-65520.0, [-INF, -65504, -65504, -INF]),
        (2.0**-25, [0.0, 0.0, 2.0**-24, 0.0]),
        (-(2.0**-40), [-0.0, -0.0, -0.0, -(2.0**-24)]),
        (INF, [INF] * 4),
    ],
)
def test_rounding_at_the_ends_of_the_range(value, expected):
    results = [Exact.of_array(np.array([value])).rounded(DTYPES["half"], mode)[0] for mode in MODES]
    assert np.array(results).tobytes() == np.array(expected, np.float16).tobytes()


def test_a_near_tie_is_not_rounded_twice():
    above_tie = 1 + Fraction(1, 2**24) + Fraction(1, 2**80)
    assert Exact.of([above_tie]).rounded(DTYPES["float"])[0] == np.float32(1 + 2.0**-23)


def test_directed_square_roots_enclose_the_root():
    values = np.array([2.0, 3.0, 4.0, 5e-324, 3e-310, 1e308])
    below, above = (exact_sqrt(values).rounded(values.dtype, mode) for mode in ("rtn", "rtp"))
    for x, low, high in zip(values, below, above, strict=True):
        assert Fraction(low) ** 2 <= Fraction(x) <= Fraction(high) ** 2
        assert high == (low if Fraction(low) ** 2 == x else np.nextafter(low, INF))


def test_fma_rounds_once():
    x, y, z = (v[-200:] for v in drawn(samples.triples, "float", 800))
    results = references.fma(x, y, z)
    normal = np.isfinite(results) & (abs(results) > 1e-37)
    for a, b, c, result in zip(*(v[normal].tolist() for v in (x, y, z, results)), strict=True):
        assert result == mpmath.fadd(mpmath.fmul(a, b, exact=True), c, prec=24)
    assert (results != x * y + z).any()


@pytest.mark.parametrize("type_name", INTEGERS)
def test_saturation(type_name):
    info = np.iinfo(DTYPES[type_name])
    values = np.array([NAN, INF, -INF, info.max + 1.0, 2.5, -0.5])
    result, inside = to_integer(values, DTYPES[type_name], "rte")
    assert result.tolist() == [0, info.max, info.min, info.max, 2, 0]
    assert inside.tolist() == [False, False, False, False, True, True]


def test_ulp_errors():
    largest = float(np.finfo(np.float32).max)
    actual = np.array([1.5 + 2.0**-22, 0, INF, INF, -INF, NAN, largest, NAN], np.float32)
    exact = np.array([1.5, 2.0**-149, largest, 1e300, 1e300, 1, INF, NAN])
    errors = ulp_errors(actual, exact)
    assert errors[[0, 1, 2, 3, 5, 6, 7]].tolist() == [2, 1, 1, 0, INF, INF, 0]
    assert errors[4] > 1e6


def test_only_mpmath_can_convict_a_double():
    x = np.linspace(1.1, 1.9, 500)
    actual = np.sqrt(x)[None].copy()
    actual[0, 7] += 5 * 2.0**-52
    estimate = np.sqrt(x)
    estimate[100] += 9 * 2.0**-52
    errors = confirmed(ulp_errors(actual, estimate), actual, estimate, [x], BY_NAME["sqrt"].precise)
    assert errors[0, 7] == pytest.approx(5, abs=0.5)
    assert np.delete(errors, 7).max() <= 0.5


@pytest.mark.parametrize(
    ("name", "type_name", "claims", "limit"),
    [
        ("divide", "float", Claims(), 2.5),
        ("divide", "float", Claims(embedded=True), 3),
        ("divide", "double", Claims(), 0),
        ("divide", "float", Claims(mandated=False), 0),
        ("pow", "half", Claims(embedded=True), 5),
        ("acosh", "float", Claims(mandated=False), 5),
        ("pow", "float", Claims(mandated=False), 16),
    ],
)
def test_limits(name, type_name, claims, limit):
    assert BY_NAME[name].limit(type_name, claims) == limit
