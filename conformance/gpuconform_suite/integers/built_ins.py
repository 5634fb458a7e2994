"""The integer functions that only one of the languages has."""

from collections.abc import Callable
from functools import partial

from gpuconform.scalars import INTEGERS, Scalar, integer_like
from gpuconform_suite.integers.operation import (
    SCALAR,
    VECTORS,
    Operation,
    by_type,
    low_24_bits,
    shift_counts,
)

unsigned_like = partial(integer_like, kind="u")
_WORDS = ("int", "uint")
_UNPROMOTED = ("int", "uint", "long", "ulong")


def _rotate(kind: Scalar, x: int, y: int) -> int:
    bits, count = kind.pattern(x), y % kind.bits
    return bits << count | bits >> (kind.bits - count)


def _high_half(kind: Scalar, x: int, y: int) -> int:
    return x * y >> kind.bits


def _leading_zeros(kind: Scalar, x: int) -> int:
    return kind.bits - kind.pattern(x).bit_length()


def _ones(kind: Scalar, x: int) -> int:
    return kind.pattern(x).bit_count()


def _clamp(kind: Scalar, x: int, y: int, z: int) -> int | None:
    return min(max(x, y), z) if y <= z else None


def _mad24(kind: Scalar, x: int, y: int, z: int) -> int | None:
    return None if kind.unless_overflow(x * y) is None else kind.unless_overflow(x * y + z)


def _mean(kind: Scalar, x: int, y: int) -> int:
    return (x + y) >> 1


def _mean_rounded_up(kind: Scalar, x: int, y: int) -> int:
    return (x + y + 1) >> 1


def _left(kind: Scalar, x: int, y: int) -> int:
    return x << y % kind.bits


def _right(kind: Scalar, x: int, y: int) -> int:
    return x >> y % kind.bits


def _upsample(type_name: str) -> Operation:
    kind = INTEGERS[type_name]
    wider = integer_like(type_name, "i" if kind.signed else "u", scale=2)
    body = f"upsample(x, as_{unsigned_like(type_name)}$n(y))"
    return Operation(
        "upsample",
        body,
        lambda t, x, y: x << t.bits | t.pattern(y),
        [type_name],
        result=lambda _: wider,
    )


def _conversions(target: Scalar) -> list[Operation]:
    plain, saturated = (f"convert_{target.name}${{n}}{suffix}(x)" for suffix in ("", "_sat"))
    return [
        Operation("cast", plain, lambda t, x: x, widths=VECTORS, result=lambda _: target.name),
        Operation(
            "convert_sat", saturated, lambda t, x: target.saturate(x), result=lambda _: target.name
        ),
    ]


def _permute_bytes(kind: Scalar, x: int, y: int, z: int) -> int:
    source = (y << 32 | x).to_bytes(8, "little")
    return int.from_bytes(bytes(source[z >> 4 * place & 7] for place in range(4)), "little")


def _packed(name: str, lane: str, function: Callable[[Scalar, int, int], int]) -> Operation:
    """One of CUDA's SIMD intrinsics, which treat a word as lanes."""
    kind = INTEGERS[lane]

    def on_lanes(_: Scalar, x: int, y: int) -> int:
        return sum(
            kind.pattern(function(kind, kind.wrap(x >> shift), kind.wrap(y >> shift))) << shift
            for shift in range(0, 32, kind.bits)
        )

    return Operation("packed", f"__{name}(x, y)", on_lanes, ["uint"])


def _intrinsics(arguments: str, **names: str) -> dict[str, str]:
    return {type_name: f"__{name}({arguments})" for type_name, name in names.items()}


# fmt: off
OPENCL_ONLY = [
    # OpenCL shifts bits whatever the sign, and by the count modulo the promoted size.
    Operation("shift", "x <<= y; *out = x;", _left, narrow=shift_counts),
    Operation("shift", "x << y$first", _left, widths=VECTORS, narrow=shift_counts,
              profile="standard"),
    Operation("shift_modulo", "x << y", _left, widths=VECTORS),
    Operation("shift_modulo", "x >> y", _right, widths=VECTORS),
    Operation("shift_modulo", "x << y", _left, _UNPROMOTED, SCALAR),
    Operation("shift_modulo", "x >> y", _right, _UNPROMOTED, SCALAR),
    Operation("abs", "abs(x)", lambda t, x: abs(x), result=unsigned_like),
    Operation("abs_diff", "abs_diff(x, y)", lambda t, x, y: abs(x - y), result=unsigned_like),
    Operation("add_sat", "add_sat(x, y)", lambda t, x, y: t.saturate(x + y)),
    Operation("sub_sat", "sub_sat(x, y)", lambda t, x, y: t.saturate(x - y)),
    Operation("mad_sat", "mad_sat(x, y, z)", lambda t, x, y, z: t.saturate(x * y + z)),
    Operation("hadd", "hadd(x, y)", _mean),
    Operation("hadd", "rhadd(x, y)", _mean_rounded_up),
    Operation("mul_hi", "mul_hi(x, y)", _high_half),
    Operation("mul_hi", "mad_hi(x, y, z)",
              lambda t, x, y, z: t.unless_overflow(_high_half(t, x, y) + z)),
    Operation("mul24", "mul24(x, y)", lambda t, x, y: t.unless_overflow(x * y), _WORDS,
              narrow=low_24_bits),
    Operation("mul24", "mad24(x, y, z)", _mad24, _WORDS, narrow=low_24_bits),
    Operation("clz", "clz(x)", _leading_zeros),
    Operation("popcount", "popcount(x)", _ones),
    Operation("rotate", "rotate(x, y)", _rotate),
    Operation("rotate", "rotate(x, ($T)5)", lambda t, x: _rotate(t, x, 5), widths=(1, 4),
              profile="standard"),
    Operation("min_max", "clamp(x, y, z)", _clamp),
    Operation("min_max", "clamp(x, y$first, z$first)", _clamp, widths=(4,), profile="standard"),
    Operation("min_max", "max(x, y$first)", lambda t, x, y: max(x, y), widths=(4,),
              profile="standard"),
    Operation("min_max", "min(x, y$first)", lambda t, x, y: min(x, y), widths=(4,),
              profile="standard"),
    Operation("select", "bitselect(x, y, z)", lambda t, x, y, z: x & ~z | y & z),
    Operation("select", "select(x, y, z)", lambda t, x, y, z: y if z else x, widths=SCALAR),
    Operation("select", "select(x, y, z)",
              lambda t, x, y, z: y if z >> (t.bits - 1) else x, widths=VECTORS),
    *(_upsample(name) for name, kind in INTEGERS.items() if kind.bits < 64),
    *(operation for kind in INTEGERS.values() for operation in _conversions(kind)),
]

CUDA_ONLY = [
    Operation("abs", "abs(x)", lambda t, x: t.unless_overflow(abs(x)), ["int", "long"]),
    *by_type("mul_hi", _intrinsics("x, y", int="mulhi", uint="umulhi", long="mul64hi",
                                   ulong="umul64hi"), _high_half),
    *by_type("mul24", _intrinsics("x, y", int="mul24", uint="umul24"), lambda t, x, y: x * y,
             low_24_bits),
    *by_type("hadd", _intrinsics("x, y", int="hadd", uint="uhadd"), _mean),
    *by_type("hadd", _intrinsics("x, y", int="rhadd", uint="urhadd"), _mean_rounded_up),
    *by_type("abs_diff", _intrinsics("x, y, z", int="sad", uint="usad"),
             lambda t, x, y, z: abs(x - y) + z),
    *by_type("clz", _intrinsics("x", int="clz", long="clzll"), _leading_zeros),
    *by_type("popcount", _intrinsics("x", uint="popc", ulong="popcll"), _ones),
    *by_type("ffs", _intrinsics("x", int="ffs", long="ffsll"), lambda t, x: (x & -x).bit_length()),
    *by_type("brev", _intrinsics("x", uint="brev", ulong="brevll"),
             lambda t, x: int(f"{x:0{t.bits}b}"[::-1], 2)),
    Operation("byte_perm", "__byte_perm(x, y, z & 0x7777)", _permute_bytes, ["uint"]),
    Operation("funnelshift", "__funnelshift_l(x, y, z)",
              lambda t, x, y, z: (y << 32 | x) << z % 32 >> 32, ["uint"]),
    Operation("funnelshift", "__funnelshift_r(x, y, z)",
              lambda t, x, y, z: (y << 32 | x) >> z % 32, ["uint"]),
    _packed("vadd4", "uchar", lambda t, x, y: x + y),
    _packed("vaddus4", "uchar", lambda t, x, y: t.saturate(x + y)),
    _packed("vsubss2", "short", lambda t, x, y: t.saturate(x - y)),
    _packed("vabsdiffu4", "uchar", lambda t, x, y: abs(x - y)),
    _packed("vmaxs2", "short", lambda t, x, y: max(x, y)),
    _packed("vminu4", "uchar", lambda t, x, y: min(x, y)),
]
# fmt: on
