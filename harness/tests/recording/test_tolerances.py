"""What is learnt from a launch's replays, and what its buffers are taken to hold."""

import numpy as np
import pytest

from gpuconform.recording.element_types import of_buffer, of_data
from gpuconform.recording.tolerances import exact, is_copied, jittered, learn, wrong_elements

VALUES = np.random.default_rng(0).normal(size=512)
PAIRS = np.rec.fromarrays([np.arange(512, dtype="i4"), VALUES.astype("f4")])
EITHER = "#if WIDE\ntypedef double real;\n#else\ntypedef float real;\n#endif"


@pytest.mark.parametrize(
    ("declared", "source", "data", "expected"),
    [
        ("real*", EITHER, VALUES, ("float64", False)),
        ("real*", EITHER, VALUES.astype("f4"), ("float32", False)),
        ("S*", "typedef struct { int n; float x; } S;", PAIRS, ("float32", True)),
        ("", "kernel void f(global S *s);", PAIRS, ("float32", True)),
        ("ulong2*", "", VALUES, ("uint64", False)),
    ],
)
def test_the_data_choose_among_the_declared_types(declared, source, data, expected):
    assert of_buffer(declared, source, data.tobytes()) == expected


def test_floats_may_round_otherwise_and_no_more():
    after, generator = VALUES.astype("f4"), np.random.default_rng(1)
    learnt = learn(np.zeros_like(after), after, [jittered(after, generator)], 0)
    assert not wrong_elements(jittered(after, generator), after, learnt).any()
    assert wrong_elements(after * np.float32(1.001), after, learnt).all()


def test_the_winner_of_a_race_is_not_judged():
    assert learn(np.int32([0]), np.int32([63]), [np.int32([1])], 0) is None


def test_garbage_in_an_output_does_not_make_a_wide_bound_telling():
    after = VALUES.astype("f4")
    assert learn(np.full_like(after, 1e30), after, [after / 2], 0) is None


@pytest.mark.parametrize("name", ["float32", "float64", "int32", "int64"])
def test_the_data_alone_tell_their_type(name):
    assert of_data((VALUES * 1000).astype(name).tobytes())[0] == name


def test_fixed_bits_include_the_sign_of_zero_unless_it_is_open():
    after, other = np.float32([1, 0]), np.float32([np.nextafter(np.float32(1), 2), -0.0])
    assert wrong_elements(other, after, exact(after, [after], False)).tolist() == [True, True]
    assert wrong_elements(other, after, exact(after, [after], True)).tolist() == [True, False]


def test_a_subnormal_result_may_be_flushed():
    after = np.float32([1e-40])
    assert not wrong_elements(np.float32([0]), after, exact(after, [], False)).any()


@pytest.mark.parametrize(
    ("values", "kernel", "expected"),
    [
        (VALUES.astype("f4"), np.flip, True),
        (VALUES.astype("f4"), lambda x: np.maximum(x, 0), True),
        (VALUES.astype("f4"), lambda x: x * np.float32(1.5), False),
        # Every half from 1 to 2 is an input, so that any result is found among them.
        (np.linspace(1, 2, 8192).astype("f2"), np.sqrt, False),
    ],
)
def test_copies_are_told_from_computed_floats(values, kernel, expected):
    moved = jittered(values, np.random.default_rng(0))
    assert is_copied(kernel(moved), np.ones_like(values), kernel(values), [moved]) == expected
