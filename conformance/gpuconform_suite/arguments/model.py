"""The types of generated parameters. They are plain values, so that examples can be stored."""

from dataclasses import dataclass

from hypothesis import strategies as st

from gpuconform.scalars import SCALARS, WIDTHS

OPTIONAL = ("double", "half")
CORE = tuple(name for name in SCALARS if name not in OPTIONAL)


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
