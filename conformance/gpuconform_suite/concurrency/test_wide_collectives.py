"""Sub-group and work-group functions keep every bit of a 64-bit value."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from gpuconform.checks import (
    STANDARD,
    Guarded,
    OpenCLDevice,
    assert_exact,
    clause,
    made_of,
    needs,
    skip_for,
    sub_case,
)
from gpuconform.loader import Source
from gpuconform.scalars import SCALARS
from gpuconform_suite.shared.samples import filling

Values = NDArray[Any]
GROUPS, ITEMS = 3, 36
FEATURES = {
    "work_group": ("__opencl_c_work_group_collective_functions",),
    "sub_group": ("cl_khr_subgroups", "__opencl_c_subgroups"),
}
PLACES = {
    "work_group": ("0", "get_local_id(0)"),
    "sub_group": ("get_sub_group_id()", "get_sub_group_local_id()"),
}


def exclusive(operation: np.ufunc, end: int) -> Callable[[Values], Values]:
    """The first lane gets the least or the greatest value, or with ``end`` 1 a zero."""

    def model(x: Values) -> Values:
        ends = (-np.inf, 0, np.inf) if x.dtype.kind == "f" else _integer_ends(x.dtype)
        return np.append(np.array(ends[end], x.dtype), operation.accumulate(x)[:-1])

    return model


def _integer_ends(dtype: np.dtype[Any]) -> tuple[int, int, int]:
    return np.iinfo(dtype).min, 0, np.iinfo(dtype).max


CALLS: dict[str, Callable[[Values], Any]] = {
    "broadcast(x, 0)": lambda x: x[0],
    "reduce_add(x)": np.sum,
    "reduce_min(x)": np.min,
    "reduce_max(x)": np.max,
    "scan_inclusive_add(x)": np.cumsum,
    "scan_inclusive_min(x)": np.minimum.accumulate,
    "scan_inclusive_max(x)": np.maximum.accumulate,
    "scan_exclusive_add(x)": exclusive(np.add, 1),
    "scan_exclusive_min(x)": exclusive(np.minimum, 2),
    "scan_exclusive_max(x)": exclusive(np.maximum, 0),
}


def source_for(scope: str, type_name: str) -> Source:
    rows = [*PLACES[scope], *(f"{scope}_{call}" for call in CALLS)]
    stores = (f"out[{row} * get_global_size(0) + own] = {code};" for row, code in enumerate(rows))
    return Source(
        "#ifdef cl_khr_subgroups\n#pragma OPENCL EXTENSION cl_khr_subgroups : enable\n#endif\n"
        f"kernel void lanes(global {type_name} *out, global const {type_name} *in) {{\n"
        f"size_t own = get_global_id(0); {type_name} x = in[own];\n" + "\n".join(stores) + "\n}"
    )


@STANDARD
@clause("OpenCL C, Work-group Collective Functions; Sub-Group Functions")
@pytest.mark.parametrize(
    ("scope", "type_name"),
    [
        pytest.param(
            scope, name, marks=[made_of(source_for(scope, name)), needs(*SCALARS[name].needs)]
        )
        for scope in FEATURES
        for name in ("long", "ulong", "double")
    ],
)
def test_wide_values_are_combined_in(opencl: OpenCLDevice, scope: str, type_name: str) -> None:
    source = opencl.in_newer_language(source_for(scope, type_name), *FEATURES[scope])
    kernel = opencl.kernel(source or skip_for(FEATURES[scope][0]), "lanes")
    group = min(ITEMS, kernel.group_size_limit)
    values = filling(type_name, GROUPS * group, spare=6)
    out = Guarded(opencl, values.dtype, (2 + len(CALLS), values.size))
    opencl.api.execute(kernel, values.size, out.buffer, opencl.upload(values), group=group)
    parts, lanes, *results = out.read()
    teams = np.arange(values.size) // group * group + parts.astype(np.int64)

    def check(call: str, got: Values) -> None:
        for team in np.unique(teams):
            members = np.flatnonzero(teams == team)
            members = members[np.argsort(lanes[members])]
            x = values[members]
            assert_exact(got[members], CALLS[call](x), f"{scope}_{call}", {"x": x})

    for call, got in zip(CALLS, results, strict=True):
        sub_case(call, check, call, got)
