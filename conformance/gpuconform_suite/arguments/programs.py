"""The area's fixed programs."""

from collections.abc import Iterator

from gpuconform.checks import current_dialect
from gpuconform.loader import Source
from gpuconform.scalars import SCALARS, WIDTHS
from gpuconform.target import CUDA_C, Dialect
from gpuconform_suite.arguments.echo import echo_source
from gpuconform_suite.arguments.model import CORE, OPTIONAL, Member, Number, Record, Type

PASSING = Source.from_fixture("arguments/passing.kernel")
PROBES = Source.from_fixture("arguments/probes.ocl")


def struct(*members: Type | Member, union: bool = False) -> Record:
    return Record(tuple(m if isinstance(m, Member) else Member(m) for m in members), union)


_CHAR, _SHORT, _INT, _LONG = map(Number, ("char", "short", "int", "long"))
_PADDED = struct(_CHAR, _LONG, _SHORT)
SIGNATURES: dict[str, list[Type]] = {
    # The char in front puts what follows off its alignment.
    **{lane: [_CHAR, *(Number(lane, width) for width in WIDTHS)] for lane in SCALARS},
    "sixty_words": [Number("uint")] * 60,
    "struct": [struct(_INT, Number("float")), struct(Member(_SHORT, 3))],
    "padded_struct": [_CHAR, _PADDED, struct(_CHAR, Number("float", 3), _CHAR), _CHAR],
    "nested_struct": [struct(_CHAR, Member(_PADDED, 2), struct(_SHORT, struct(_INT, _CHAR)))],
    "large_struct": [struct(_INT, Member(Number("uint"), 240))],
    "union": [struct(_LONG, Member(_CHAR, 8), union=True), struct(_CHAR, _INT, union=True)],
}


def fixed_source(dialect: Dialect, name: str) -> Source:
    """Return the program that holds ``echo_<name>``. One build serves all the core types."""
    names = [name] if name in OPTIONAL else [n for n in SIGNATURES if n not in OPTIONAL]
    return echo_source(dialect, {f"echo_{n}": SIGNATURES[n] for n in names})


def cuda_programs() -> Iterator[Source]:
    yield PASSING
    yield from (fixed_source(CUDA_C, name) for name in (CORE[0], *OPTIONAL))


def echo_programs() -> list[Source]:
    return [fixed_source(current_dialect(), name) for name in (CORE[0], *OPTIONAL)]
