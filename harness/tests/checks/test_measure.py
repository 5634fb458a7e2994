import pytest

from gpuconform.checks.measure import control_of_the_fastest


def test_the_control_is_taken_on_both_sides_of_the_fastest_sample():
    assert control_of_the_fastest([9, 5, 7], [100, 2, 8, 100]) == pytest.approx(4)


def test_with_many_samples_the_fastest_tenth_counts():
    samples, controls = [1, 2, *[9] * 10], [1, 2, 4, *[100] * 10]
    assert control_of_the_fastest(samples, controls) == pytest.approx(2)
