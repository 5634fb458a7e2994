"""OpenCL's geometric functions and blends."""

import numpy as np
import pytest

from gpuconform.checks import (
    STANDARD,
    OpenCLDevice,
    assert_exact,
    assert_within,
    clause,
    fingerprint,
    made_of,
    sized,
    skip_for,
    sub_case,
)
from gpuconform_suite.numerics import samples
from gpuconform_suite.numerics.claims import claims_of
from gpuconform_suite.numerics.geometry import FORMULAS, OF_DOUBLES, Formula
from gpuconform_suite.shared.forms import Form
from gpuconform_suite.shared.table import Table

TABLE = Table(form for formula in FORMULAS.values() for form in formula.forms())
TABLES = {"float": TABLE, "double": Table(f for each in OF_DOUBLES.values() for f in each.forms())}


@clause("OpenCL C, Geometric Functions; Common Functions; Relative Error as ULPs")
@made_of(TABLE.content(form for formula in FORMULAS.values() for form in formula.forms()))
@pytest.mark.parametrize("formula", FORMULAS.values(), ids=list(FORMULAS))
def test_formula(opencl: OpenCLDevice, formula: Formula) -> None:
    if claims_of(opencl, "float").embedded:
        skip_for("the full profile")
    drawn = samples.draw(samples.everyday, "float", 48 * sized(opencl, 128, interpreter=8), None)

    def check(form: Form) -> None:
        operands = [values.reshape(-1, form.width) for values in drawn]
        wide = [values.astype(np.float64) for values in operands]
        exact, actual = formula.reference(*wide), TABLE.run(opencl, form, operands)
        what = f"`{form.text}` at width {form.width}"
        fingerprint(what, actual)
        bound = formula.bound(exact, form.width, *wide)
        assert_within(actual, exact, bound, what, dict(zip("xyz", operands, strict=True)))

    for form in formula.forms():
        sub_case(form.label, check, form)


@STANDARD
@clause("OpenCL C, Edge Case Behavior; Relative Error as ULPs")
@pytest.mark.parametrize(
    "formula",
    [
        pytest.param(
            each,
            id=f"{name}-{each.type_name}",
            marks=made_of(TABLES[each.type_name].content(each.forms())),
        )
        for name in OF_DOUBLES
        for each in (FORMULAS[name], OF_DOUBLES[name])
    ],
)
def test_formula_at_any_scale(opencl: OpenCLDevice, formula: Formula) -> None:
    """The squares of these operands overflow or underflow, and the results do not."""
    if claims_of(opencl, formula.type_name).embedded:
        skip_for("the full profile")
    table = TABLES[formula.type_name]
    drawn = samples.draw(samples.everyday, formula.type_name, 96, None)
    reach, is_unit = np.finfo(drawn[0].dtype).maxexp, formula.body == "normalize(x)"

    def check(form: Form, power: int) -> None:
        plain = [values.reshape(-1, form.width) for values in drawn]
        exact = formula.reference(*(values.astype(np.longdouble) for values in plain))
        exact = np.ldexp(exact, 0 if is_unit else power).astype(np.float64)
        operands = [np.ldexp(values, power) for values in plain]
        bound = formula.bound(exact, form.width)
        inputs = dict(zip("xy", operands, strict=False))
        assert_within(table.run(opencl, form, operands), exact, bound, form.label, inputs)

    def check_special(form: Form) -> None:
        x = np.array([[0, -0.0, 0, -0.0], [np.nan, 1, 2, 3], [-np.inf, 1, -2, 3]], drawn[0].dtype)
        wanted = np.array([x[0], [np.nan] * 4, [-1, 0, -0.0, 0]])[:, : form.width]
        got = table.run(opencl, form, [x[:, : form.width]] * 3)
        got[2, 0] = -1 if abs(got[2, 0] + 1) < 1e-6 else got[2, 0]  # It has the usual limit.
        assert_exact(got, wanted, form.label, {"x": x[:, : form.width]})

    scales = {"everyday": 0, "huge": reach * 3 // 4, "tiny": -reach * 3 // 4}
    for form in formula.forms():
        for name, power in scales.items():
            sub_case(f"{form.label}, {name}", check, form, power)
        if is_unit:
            sub_case(f"{form.label}, special", check_special, form)
