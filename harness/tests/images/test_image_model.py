"""The oracles of the images area, against values worked out from the standard's formulas."""

import numpy as np
import pytest

from gpuconform_suite.images import model
from gpuconform_suite.images.model import Sampling
from gpuconform_suite.images.opencl_formats import Format

ROW = np.array([10.0, 20, 40, 80])[:, None].repeat(4, axis=1)


@pytest.mark.parametrize(
    ("sampling", "x", "wanted"),
    [
        (Sampling("clamp_to_edge"), [-3.5, 0.9, 1.0, 9], [10, 10, 20, 80]),
        (Sampling("clamp"), [-0.1, 3.9, 4.0], [7, 80, 7]),
        (Sampling("repeat", True), [-0.125, 1.125, 2.375], [80, 10, 20]),
        (Sampling("mirrored_repeat", True), [-0.125, 1.125, 2.375], [10, 80, 20]),
        (Sampling("clamp_to_edge", linear=True), [0.25, 1.75, 4], [10, 25, 80]),
        (Sampling("clamp", linear=True), [0, 4.25], [8.5, 25.25]),
        (Sampling("repeat", True, True), [0, 1 - 1 / 16], [45, 62.5]),
        (Sampling("mirrored_repeat", True, True), [0, 1.25], [10, 60]),
    ],
    ids=str,
)
def test_a_row_is_sampled(sampling, x, wanted):
    assert model.sample(ROW, np.array(x)[:, None], sampling, 7)[:, 0].tolist() == wanted


def test_a_layer_is_rounded_and_clamped_but_never_normalized():
    layers = np.stack([ROW, ROW + 1, ROW + 2])
    points = np.array([[0.3, -5], [0.3, 0.6], [0.3, 1.4], [0.3, 9]])
    got = model.sample_layers(layers, points, Sampling("repeat", True))
    assert got[:, 0].tolist() == [20, 21, 21, 22]


def test_x_is_the_last_axis():
    texels = np.arange(24.0).reshape(2, 3, 4, 1)
    assert model.sample(texels, np.array([[3, 1, 0]]), Sampling()).item() == 7


@pytest.mark.parametrize("linear", [False, True])
def test_points_without_addressing_touch_no_texel_outside(linear):
    points = model.draw_points((5, 3), Sampling("none", linear=linear), 2000)
    assert (points > linear / 2).all()
    assert (points < np.array([5, 3]) - linear / 2).all()


@pytest.mark.parametrize(
    ("order", "type_name", "stored", "colour"),
    [
        ("BGRA", "unorm_int8", [0, 51, 255, 102], [1, 0.2, 0, 0.4]),
        ("ARGB", "signed_int8", [255, 1, 2, 3], [1, 2, 3, -1]),
        ("R", "snorm_int8", [128], [-1, 0, 0, 1]),
        ("A", "half_float", [0, 0xC0], [0, 0, 0, -2]),
        ("LUMINANCE", "unorm_int8", [51], [0.2, 0.2, 0.2, 1]),
        ("RGB", "unorm_short_565", [0x1F, 0xF8], [1, 0, 1, 1]),
        ("sRGBA", "unorm_int8", [0, 188, 255, 51], [0, 0.5029, 1, 0.2]),
    ],
)
def test_bytes_stand_for_a_colour(order, type_name, stored, colour):
    form = Format(order, type_name)
    assert form.size == len(stored)
    assert form.colours(np.array([stored], np.uint8))[0] == pytest.approx(colour, abs=1e-4)
