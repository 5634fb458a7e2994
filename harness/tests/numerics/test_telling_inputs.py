"""The shared operands have the properties by which they tell a wrong implementation."""

from fractions import Fraction

import numpy as np
import pytest

from gpuconform_suite.shared.samples import filling, ties_beyond, with_neighbours


@pytest.mark.parametrize(
    ("name", "narrower"), [("long", "i4"), ("ulong", "u4"), ("double", "f4"), ("int", "i2")]
)
def test_filling_values_fit_no_narrower_type(name, narrower):
    values = filling(name, 500, spare=6)
    assert (values.astype(narrower).astype(values.dtype) != values).all()


@pytest.mark.parametrize("name", ["long", "double", "float"])
def test_filling_values_have_an_exact_sum(name):
    sizes = np.abs(filling(name, 64, spare=6))
    assert Fraction(sizes.cumsum()[-1].item()) == sum(map(Fraction, sizes.tolist()))


def test_the_neighbours_of_a_tie_round_apart():
    halves = np.array([1.5, -1000, 3.001], np.float16)
    below, _, above = with_neighbours(ties_beyond(halves)).astype(np.float16).reshape(-1, 3).T
    assert (np.nextafter(below, np.float16(np.inf)) == above).all()
