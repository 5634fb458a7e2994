"""What is learnt from a launch's replays, and what its buffers are taken to hold."""

import numpy as np
import pytest

from gpuconform.recording.opencl.element_types import of_buffer
from gpuconform.recording.tolerances import jittered, learn, wrong_elements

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
