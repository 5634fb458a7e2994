import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.device import Dim3
from gpuconform_suite.memory.boxes import Box, Margins
from gpuconform_suite.memory.patterns import addressed, inlaid, repeated

positions = st.integers(0, 200)


@given(start=positions, count=positions, offset=positions, nbytes=positions)
def test_any_piece_of_a_pattern_agrees_with_the_whole(start, count, offset, nbytes):
    whole = addressed(1)(0, 400).copy()
    whole[offset : offset + nbytes] = np.resize([1, 2, 3, 4], nbytes)
    pattern = inlaid(addressed(1), repeated(b"\1\2\3\4"), offset, nbytes)
    assert np.array_equal(pattern(start, count), whole[start : start + count])


def test_words_differ_across_the_32_bit_boundaries_and_between_salts():
    starts = [0, 2**31, 2**32, 2**35]
    pieces = [addressed(salt)(start, 4096) for start in starts for salt in (1, 2)]
    words = np.concatenate(pieces).view(np.uint64)
    assert np.unique(words).size == words.size


def test_a_box_lies_where_the_standard_computes_its_offset():
    margins = Margins(before=Dim3(5, 2, 1), after=Dim3(3, 1, 1))
    box = Box(Dim3(4, 3, 2))
    origin, pitch, rows = box.placement(margins)
    inside = box.inside(np.arange(box.frame(margins).volume), margins)
    assert (pitch, rows) == (12, 6)
    assert inside.shape == (2, 3, 4)
    assert inside[0, 0, 0] == origin.z * pitch * rows + origin.y * pitch + origin.x
