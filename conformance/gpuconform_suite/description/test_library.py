"""Properties of gpuconform's own device descriptions. No driver takes part."""

from dataclasses import asdict, fields

from hypothesis import given
from hypothesis import strategies as st

from gpuconform.checks import assert_equal, examples, library
from gpuconform.checks.predictions import refused_by_library
from gpuconform.device import BuilderError, DescriptionBuilder, DeviceDescription
from gpuconform.device.description import UNKNOWN, format_bytes

pytestmark = [*library("device descriptions"), examples(smoke=25, standard=200, full=2000)]

FIELDS = [field.name for field in fields(DeviceDescription)]


@given(values=st.dictionaries(st.sampled_from(FIELDS), st.integers(0, 2**40)))
def test_library_builder_sets_only_what_it_is_given(values: dict[str, int]) -> None:
    builder = DescriptionBuilder()
    for name, value in values.items():
        builder = getattr(builder, f"set_{name}")(value)
    assert_equal(asdict(builder.build()), dict.fromkeys(FIELDS) | values, "the fields")
    with refused_by_library(BuilderError):
        builder.build()


def test_library_map_invents_nothing() -> None:
    readable = DeviceDescription().to_map()
    assert_equal(list(readable), sorted(readable), "the order of the keys")
    assert_equal(list(readable.values()), [UNKNOWN] * 21, "the values of an empty description")


@given(count=st.integers(0, 64).flatmap(lambda bits: st.integers(0, 2**bits)))
def test_library_byte_counts_read_back(count: int) -> None:
    shown = format_bytes(count)
    unit = 1024 ** "BKMGTPE".index(shown[-1])
    assert abs(float(shown[:-1]) * unit - count) <= 0.051 * unit, f"{count} is shown as {shown}"
    assert count < 1024 * unit, f"{shown} should be in a larger unit"
