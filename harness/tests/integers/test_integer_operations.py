"""The integer oracles, and that a fault in one lane or on a few values fails its trial."""

from dataclasses import replace

import numpy as np
import pytest

from gpuconform.checks import NonconformanceError
from gpuconform.scalars import INTEGERS
from gpuconform_suite.integers.built_ins import CUDA_ONLY, OPENCL_ONLY
from gpuconform_suite.integers.operators import OPERATORS
from gpuconform_suite.integers.plan import Trial
from gpuconform_suite.shared.forms import Form
from gpuconform_suite.shared.samples import FIXED
from gpuconform_suite.shared.table import Table

OPERATIONS = [*OPERATORS, *OPENCL_ONLY, *CUDA_ONLY]


def find(body):
    return next(operation for operation in OPERATIONS if operation.body == body)


@pytest.mark.parametrize(
    ("body", "type_name", "operands", "expected"),
    [
        ("x / y", "int", (-7, 2), -3),
        ("x % y", "int", (-7, 2), -1),
        ("x / y", "int", (1, 0), None),
        ("x % y", "int", (-(2**31), -1), None),
        ("x + y", "long", (2**63 - 1, 1), None),
        ("x * y", "ushort", (65535, 65535), None),
        ("x << y", "int", (-1, 1), None),
        ("mul_hi(x, y)", "int", (-1, 1), -1),
        ("rotate(x, y)", "char", (-127, 1), 3),
        ("mad_sat(x, y, z)", "char", (100, 2, -100), 100),
        ("__byte_perm(x, y, z & 0x7777)", "uint", (0x33221100, 0x77665544, 0x0527), 0x00552277),
        ("__funnelshift_l(x, y, z)", "uint", (0x80000000, 1, 33), 3),
        ("__funnelshift_r(x, y, z)", "uint", (2, 1, 1), 0x80000001),
        ("__vaddus4(x, y)", "uint", (0xFF0180FF, 0x01018000), 0xFF02FFFF),
        ("__vsubss2(x, y)", "uint", (0x80000001, 0x00010002), 0x8000FFFF),
        ("__brev(x)", "uint", (6,), 0x60000000),
        ("__ffs(x)", "int", (-8,), 4),
    ],
)
def test_worked_examples(body, type_name, operands, expected):
    kind = INTEGERS[type_name]
    result = find(body).function(kind, *operands)
    assert (result if result is None else kind.wrap(result)) == expected


def test_leaving_out_undefined_operands_leaves_plenty():
    for operation in OPERATIONS:
        for type_name in operation.types:
            _, expected = operation.cases(type_name, few=True, seed=FIXED)
            assert len(expected) >= 8, (operation.body, type_name)
            assert len(np.unique(expected)) > 1, (operation.body, type_name)


@pytest.mark.parametrize(
    ("body", "type_name", "width", "faulty"),
    [
        ("mul_hi(x, y)", "ulong", 1, "mul_hi(x, y) - ((x & y) >> 63)"),
        ("clz(x)", "uint", 1, "x ? clz(x) : 31"),
        ("add_sat(x, y)", "char", 16, "$T r = add_sat(x, y); r.sd = x.sd + y.sd; *out = r;"),
    ],
)
def test_a_subtly_wrong_built_in_fails(opencl, body, type_name, width, faulty):
    right, wrong = find(body), replace(find(body), body=faulty)
    forms = [operation.forms(type_name, [width]) for operation in (right, wrong)]
    table = Table(forms[0] + forms[1])
    Trial(right, forms[0], table).run(opencl, FIXED)
    with pytest.raises(NonconformanceError, match=f"width = {width}"):
        Trial(wrong, forms[1], table).run(opencl, FIXED)


def test_each_form_of_a_large_table_gives_its_own_result(opencl, monkeypatch):
    forms = [Form(f"x + {n}", ("int",), "int") for n in range(40)]
    table, builds, build = Table(forms), [], opencl.build
    monkeypatch.setattr(opencl, "build", lambda *given: builds.append(given[1]) or build(*given))
    operands = np.arange(100, dtype=np.int32)[:, None]
    for n, form in enumerate(forms):
        np.testing.assert_array_equal(table.run(opencl, form, [operands]), operands + n)
    (text,) = builds
    assert b"noinline" in text
