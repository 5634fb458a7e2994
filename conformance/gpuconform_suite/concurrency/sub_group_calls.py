"""Calls of the sub-group functions that extensions add, and each lane's result.

In a call, ``x`` is the lane's value, ``lane`` its number and ``size`` that of its sub-group. A
model takes one sub-group's values in the order of its lanes, and masks what is undefined.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuconform.loader import Source

Values = NDArray[np.int32]
_INT = np.iinfo(np.int32)


class Call(NamedTuple):
    code: str
    model: Callable[[Values], Any]
    is_divergent: bool = False
    """Whether only the lanes with an odd value make it. The model then sees only those."""


def _moved(source: Callable[[NDArray[Any]], Any]) -> Callable[[Values], Any]:
    """Model a shuffle, from the lane that each lane reads."""

    def model(x: Values) -> Any:
        lanes = source(np.arange(x.size))
        return np.ma.array(x[lanes % x.size], mask=(lanes < 0) | (lanes >= x.size))

    return model


def _bits(chosen: NDArray[Any]) -> Any:
    """Return the first 32 lanes' bits, along the last axis."""
    first = chosen[..., :32].astype(np.int64)
    return (first << np.arange(first.shape[-1])).sum(axis=-1)


_OPERATIONS: dict[str, tuple[np.ufunc, int]] = {
    "add": (np.add, 0),
    "mul": (np.multiply, 1),
    "min": (np.minimum, _INT.max),
    "max": (np.maximum, _INT.min),
    "and": (np.bitwise_and, -1),
    "or": (np.bitwise_or, 0),
    "xor": (np.bitwise_xor, 0),
    "logical_and": (np.logical_and, 1),
    "logical_or": (np.logical_or, 0),
    "logical_xor": (np.logical_xor, 0),
}


def _arithmetic(form: str, name: str) -> Call:
    """Products are unsigned, so that they wrap."""
    operation, identity = _OPERATIONS[name]
    is_logical = name.startswith("logical")

    def model(x: Values) -> Any:
        values = x & 2 != 0 if is_logical else x
        scan = operation.accumulate(values)
        if form == "clustered_reduce":
            whole = np.append(values, [identity] * (x.size % 2)).astype(values.dtype)
            return operation.reduce(whole.reshape(-1, 2), axis=1).repeat(2)[: x.size]
        if form.endswith("exclusive"):
            return np.append(identity, scan[:-1])
        return scan if form.endswith("inclusive") else scan[-1]

    operand = "x >> 1 & 1" if is_logical else "(uint)x" if name == "mul" else "x"
    code = f"sub_group_{form}_{name}({operand}{', 2' * form.startswith('clustered')})"
    return Call(code + " != 0" * is_logical, model, is_divergent=form.startswith("non_uniform"))


def _ballots() -> Iterator[Call]:
    def odd(x: Values) -> NDArray[Any]:
        return x & 1

    ballot = "sub_group_ballot(x & 1)"
    yield Call("sub_group_non_uniform_broadcast(x, size - 1)", lambda x: x[-1])
    yield Call("sub_group_broadcast_first(x)", lambda x: x[0], is_divergent=True)
    yield Call(f"sub_group_inverse_ballot({ballot}) != 0", odd)
    yield Call(f"sub_group_ballot_bit_extract({ballot}, size - 1) != 0", lambda x: odd(x)[-1])
    yield Call(f"sub_group_ballot_bit_count({ballot})", lambda x: odd(x).sum())
    yield Call(f"sub_group_ballot_inclusive_scan({ballot})", lambda x: odd(x).cumsum())
    yield Call(f"sub_group_ballot_exclusive_scan({ballot})", lambda x: odd(x).cumsum() - odd(x))
    for end, place in (("lsb", 0), ("msb", -1)):
        code = f"sub_group_ballot_find_{end}(sub_group_ballot(x & 1 || lane == size / 2))"
        yield Call(code, lambda x, at=place: np.union1d(np.flatnonzero(x & 1), x.size // 2)[at])  # type: ignore[misc]
    comparisons = np.equal, np.greater_equal, np.greater, np.less_equal, np.less
    for name, test in zip(("eq", "ge", "gt", "le", "lt"), comparisons, strict=True):
        code = f"get_sub_group_{name}_mask().x & sub_group_ballot(1).x"
        yield Call(code, lambda x, test=test: _bits(test(*np.indices((x.size, x.size))[::-1])))  # type: ignore[misc]


def _intel() -> Iterator[Call]:
    for cast in ("int", "uint", "float"):
        x = f"({cast})(x & 0xffff)"
        for code, source in (
            (f"shuffle({x}, size - 1 - lane)", lambda lane: lane[::-1]),
            (f"shuffle_xor({x}, 1u)", lambda lane: lane ^ 1),
            (f"shuffle_up({x}, {x}, 1u)", lambda lane: lane - 1),
            (f"shuffle_down({x}, {x}, 1u)", lambda lane: lane + 1),
        ):
            yield Call(f"intel_sub_group_{code}", lambda x, of=source: _moved(of)(x & 0xFFFF))  # type: ignore[misc]
    # The lanes that fall off one end read the other operand.
    yield Call("intel_sub_group_shuffle_up(~x, x, 1u)", lambda x: np.append(~x[-1:], x[:-1]))
    yield Call("intel_sub_group_shuffle_down(x, ~x, 1u)", lambda x: np.append(x[1:], ~x[:1]))


_FORMS = ("reduce", "scan_inclusive", "scan_exclusive")
CALLS: dict[str, list[Call]] = {
    "cl_khr_subgroups": [
        _arithmetic("scan_inclusive", "max"),
        _arithmetic("scan_exclusive", "min"),
        Call("sub_group_reduce_add((float)(x & 255))", lambda x: (x & 255).sum()),
        Call("sub_group_reduce_max((uint)x)", lambda x: x.view(np.uint32).max()),
    ],
    "cl_khr_subgroup_shuffle": [
        Call("sub_group_shuffle_xor(x, 1)", _moved(lambda lane: lane ^ 1)),
        Call("sub_group_shuffle((short)x, size - 1 - lane)", lambda x: x[::-1].astype(np.int16)),
    ],
    "cl_khr_subgroup_shuffle_relative": [
        Call("sub_group_shuffle_up(x, 1)", _moved(lambda lane: lane - 1)),
        Call("sub_group_shuffle_down(x, 2)", _moved(lambda lane: lane + 2)),
    ],
    "cl_khr_subgroup_rotate": [
        Call("sub_group_rotate(x, 1)", _moved(lambda lane: lane + 1)),
        Call("sub_group_clustered_rotate(x, 1, 2)", _moved(lambda lane: lane ^ 1)),
    ],
    "cl_khr_subgroup_non_uniform_vote": [
        Call("sub_group_elect() != 0", lambda x: np.arange(x.size) == 0, True),
        Call("sub_group_non_uniform_all(x & 1) != 0", lambda x: True, True),
        Call(
            "sub_group_non_uniform_any(~x & 1 || x % 9 == 0) != 0", lambda x: any(x % 9 == 0), True
        ),
        Call("sub_group_non_uniform_all_equal(x & 3) != 0", lambda x: len({*x & 3}) == 1, True),
    ],
    "cl_khr_subgroup_ballot": list(_ballots()),
    "cl_khr_subgroup_non_uniform_arithmetic": [
        _arithmetic(f"non_uniform_{form}", name) for form in _FORMS for name in _OPERATIONS
    ],
    "cl_khr_subgroup_clustered_reduce": [_arithmetic("clustered_reduce", n) for n in _OPERATIONS],
    "cl_intel_subgroups": list(_intel()),
}
FACTS = (
    *("get_sub_group_id()", "lane", "size", "get_max_sub_group_size()", "get_num_sub_groups()"),
    "get_enqueued_num_sub_groups()",
)
"""The first rows of the output. A row for each call follows."""


def source_for(extension: str, calls: list[Call], attribute: str = "") -> Source:
    rows = [*(Call(fact, len) for fact in FACTS), *calls]
    body = "\n".join(
        f"{'if (x & 1) ' * call.is_divergent}out[{row} * get_global_size(0) + own] = {call.code};"
        for row, call in enumerate(rows)
    )
    return Source(
        f"#ifdef {extension}\n#pragma OPENCL EXTENSION {extension} : enable\n#endif\n"
        "#ifdef cl_khr_subgroups\n#pragma OPENCL EXTENSION cl_khr_subgroups : enable\n#endif\n"
        f"kernel {attribute} void lanes(global int *out, global const int *in) {{\n"
        "uint own = get_global_id(0), lane = get_sub_group_local_id();\n"
        "uint size = get_sub_group_size();\n"
        f"int x = in[own];\n{body}\n}}"
    )
