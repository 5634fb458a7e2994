"""The types of generated parameters. They are plain values, so that examples can be stored."""

from dataclasses import dataclass

from hypothesis import strategies as st

WIDTHS = (1, 2, 3, 4, 8, 16)
LANES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "long": "i8",
    "ulong": "u8",
    "float": "f4",
    "double": "f8",
    "half": "f2",
}
"""Each scalar type, and its NumPy type."""
OPTIONAL = {"double": "fp64", "half": "fp16"}
CORE = tuple(name for name in LANES if name not in OPTIONAL)


@dataclass(frozen=True)
class Number:
    """A scalar or a vector."""

    lane: str
    width: int = 1


@dataclass(frozen=True)
class Member:
    type: "Number | Record"
    count: int = 1
    """Above 1, it is an array."""


@dataclass(frozen=True)
class Record:
    """A struct, or a union in which only the last member holds a value."""

    members: tuple[Member, ...]
    union: bool = False


Type = Number | Record

numbers = st.builds(Number, st.sampled_from(CORE), st.sampled_from((1, 1, 1, *WIDTHS)))


def records(depth: int) -> st.SearchStrategy[Record]:
    inner = numbers if depth == 1 else numbers | records(depth - 1)
    members = st.builds(Member, inner, st.sampled_from((1, 1, 1, 2, 3, 7)))
    unions = st.sampled_from((False, False, True))
    return st.builds(Record, st.lists(members, min_size=1, max_size=4).map(tuple), unions)
