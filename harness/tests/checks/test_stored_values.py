import struct

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import ClStatus
from gpuconform.device import Dim3, Launch
from gpuconform.errors import InputError
from gpuconform.loader import Source
from gpuconform.report.values import decode, encode, show

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.binary() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.integers(), inner),
    max_leaves=8,
)


def through_json(value):
    return decode(msgspec.json.decode(msgspec.json.encode(encode(value))))


@given(VALUES)
def test_plain_values_come_back(value):
    assert repr(through_json(value)) == repr(value)


@given(st.floats())
def test_floats_keep_their_bits(value):
    assert struct.pack("d", through_json(value)) == struct.pack("d", value)


@pytest.mark.parametrize(
    "value",
    [
        Launch(Dim3(2), Dim3(3, 4)),
        Source("text", ("-w",)),
        ClStatus.INVALID_VALUE,
        np.float16(0.1),
        np.arange(6, dtype=np.int8).reshape(2, 3),
        1 - 2j,
    ],
    ids=repr,
)
def test_our_types_come_back(value):
    assert repr(through_json(value)) == repr(value)


def test_a_record_reads_as_it_is_written():
    assert show(encode([Dim3(2), 0.5])) == "[Dim3(x=2, y=1, z=1), 0.5]"


@pytest.mark.parametrize("name", ["subprocess:Popen", "gpuconform.report.store:Path"])
def test_a_report_cannot_name_a_foreign_type(name):
    with pytest.raises(InputError, match="cannot rebuild"):
        decode({"$": "record", "type": name, "fields": {}})
