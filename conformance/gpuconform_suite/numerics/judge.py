"""Comparing what a device returned with what the standard allows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuconform.checks.assertions import assert_shares
from gpuconform_suite.numerics.operation import Operation
from gpuconform_suite.numerics.references import finite_nonzero, is_subnormal
from gpuconform_suite.numerics.ulp import confirmed, ulp, ulp_errors
from gpuconform_suite.shared.forms import Array
from gpuconform_suite.shared.table import Outputs

# The results that the standard prescribes at zeros and infinities. Multiples of π are rounded.
_PRESCRIBED_SIZES = (0, 0.25, 0.5, 0.75, 1, 2)


def is_special(operation: Operation, operands: Sequence[Array], exact: Array) -> Array:
    """Tell where an operand or the result is not a normal number, or the result is prescribed."""
    info = np.finfo(operands[0].dtype)
    special = np.zeros(len(exact), bool)
    for values in (*operands, exact):
        size = np.abs(values.astype(np.float64))
        special |= ~((size >= float(info.tiny)) & (size <= float(info.max)))
    special |= _named(operation, operands)
    return special


def has_subnormal(operands: Sequence[Array]) -> Array:
    floats = [is_subnormal(values) for values in operands if values.dtype.kind == "f"]
    found: Array = np.any([np.zeros(len(operands[0]), bool), *floats], axis=0)
    return found


def require_exact(outputs: Outputs, exact: Array, flushes: bool, any_zero: bool = False) -> None:
    actual = outputs.values
    expected = exact.astype(actual.dtype)
    if actual.dtype.kind == "f":
        allowed = (expected == 0) & (actual == 0) & any_zero
        if flushes:
            allowed |= _is_flushed(outputs, expected)
        expected = np.where(allowed, actual, expected)
    outputs.assert_exact(expected)


def require_prescribed(operation: Operation, outputs: Outputs, exact: Array) -> None:
    """Allow no error where the standard prescribes the result."""
    operands = outputs.operands
    at_edge = ~finite_nonzero(*operands)
    if operation.free_at_zero:
        at_edge &= operands[0] != 0
    prescribed = at_edge & np.isin(np.abs(exact), _PRESCRIBED_SIZES) | _named(operation, operands)
    if operation.any_zero:
        prescribed = prescribed & ((exact != 0) | (outputs.values != 0))
    prescribed |= np.isnan(exact) | np.isinf(exact)
    expected = np.where(prescribed, exact.astype(outputs.values.dtype), outputs.values)
    outputs.assert_exact(expected)


def measure(
    operation: Operation, outputs: Outputs, exact: Array, limit: float, flushes: bool
) -> Array:
    """Return each result's error in ULP."""
    actual = outputs.values
    errors = ulp_errors(actual, exact)
    if flushes:
        least_normal = float(np.finfo(actual.dtype).tiny)
        may_vanish = np.abs(exact) < least_normal + limit * ulp(exact, actual.dtype)
        errors[may_vanish & (actual == 0)] = 0
    if actual.dtype == np.float64 and operation.precise:
        return confirmed(errors, actual, exact, outputs.operands, operation.precise)
    return errors


def require_within(outputs: Outputs, exact: Array, errors: Array, limit: float) -> None:
    bound = limit * ulp(exact, outputs.values.dtype)
    what = f"{outputs.what}, which may be {limit:g} ULP off"
    shares = np.where(errors > limit, errors / limit, 0)
    assert_shares(outputs.values, exact, bound, shares, what, outputs.inputs)


def _named(operation: Operation, operands: Sequence[Array]) -> Any:
    return operation.prescribed(*operands) if operation.prescribed else False


def _is_flushed(outputs: Outputs, expected: Array) -> Any:
    """Zero may stand for what was subnormal before rounding, and ``nextafter`` may skip those."""
    least_normal, size = np.finfo(expected.dtype).tiny, np.abs(outputs.values)
    ordinary = finite_nonzero(*outputs.operands)
    vanished = (size == 0) & (np.abs(expected) <= least_normal) & ((expected != 0) | ordinary)
    return vanished | (size == least_normal) & is_subnormal(expected) & ~ordinary
