"""Shared assertions, which write the messages and the failure signatures."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpuconform import tolerance
from gpuconform.backends.status import DriverError, status_name
from gpuconform.backends.transcript import WrongElement
from gpuconform.checks.evidence import record_bound, record_error_share
from gpuconform.report.model import Extent, Signature

Inputs = Mapping[str, ArrayLike]
"""Per-element operands by name, of which a failure quotes those of the wrong element."""


class NonconformanceError(AssertionError):
    """The device broke a rule."""

    element: WrongElement | None = None
    wrong: NDArray[np.bool_] | None = None

    def __init__(
        self,
        kind: str,
        message: str,
        *,
        expected: object = None,
        actual: object = None,
        status: int | None = None,
        worst_error: float | None = None,
    ) -> None:
        super().__init__(message)
        self.expected = None if expected is None else str(expected)
        self.actual = None if actual is None else str(actual)
        self.signature = Signature(
            kind=kind,
            status=None if status is None else status_name(status),
            worst_error=None
            if worst_error is None
            else min(sys.float_info.max, float(worst_error)),
        )

    def spanning(self, wrong: NDArray[np.bool_]) -> Self:
        """Record which elements are wrong, so that a gate sees the failure widen."""
        self.wrong = wrong
        self.signature.extent = Extent(wrong=int(np.count_nonzero(wrong)), total=wrong.size)
        return self


class LibraryError(NonconformanceError):
    """gpuconform's own library broke a rule, which says nothing of the device."""


def assert_equal(actual: object, expected: object, what: str) -> None:
    """Require two plain values to be equal."""
    if actual != expected:
        message = f"{what}: expected {expected!r}, got {actual!r}"
        raise NonconformanceError("wrong-value", message, expected=expected, actual=actual)


def assert_exact(
    actual: NDArray[Any], expected: ArrayLike, what: str, inputs: Inputs | None = None
) -> None:
    """Require the same bits in every element, signs of zero included. Any NaN equals any other."""
    wanted = np.broadcast_to(np.asarray(expected).astype(actual.dtype, copy=False), actual.shape)
    wrong = tolerance.differing(actual, wanted)
    if wrong.any():
        where = _index(np.argmax(wrong), actual.shape)
        raise _mismatch(what, wrong, where, actual, wanted[where], inputs)


def assert_within(
    actual: NDArray[Any],
    expected: ArrayLike,
    bound: ArrayLike,
    what: str,
    inputs: Inputs | None = None,
) -> None:
    """Require each element within its absolute bound, and record the share used under ``what``.

    Where a NaN or an infinity is expected, only that is right.
    """
    wanted = np.broadcast_to(expected, actual.shape)
    bounds = np.broadcast_to(bound, actual.shape)
    shares = tolerance.error_shares(actual, wanted, bounds)
    record_error_share(what, float(shares.max(initial=0.0)))
    record_bound(what, tolerance.rejects_zero(wanted, bounds))
    assert_shares(actual, wanted, bounds, shares, what, inputs)


def assert_shares(
    actual: NDArray[Any],
    expected: ArrayLike,
    bound: ArrayLike,
    shares: NDArray[Any],
    what: str,
    inputs: Inputs | None = None,
) -> None:
    """Require errors that are already measured, as shares of their bounds, to be at most 1."""
    if (worst := float(shares.max(initial=0.0))) > 1:
        where = _index(np.argmax(shares), actual.shape)
        wanted, allowed = (np.broadcast_to(x, actual.shape)[where] for x in (expected, bound))
        raise _mismatch(what, shares > 1, where, actual, wanted, inputs, allowed, worst)


@contextmanager
def refused_with(*allowed: int) -> Iterator[None]:
    """Require the driver to refuse the block's call with one of these statuses, or else any."""
    names = " or ".join(map(status_name, allowed)) or "an error"
    try:
        yield
    except DriverError as error:
        if error.sticky:
            raise
        if allowed and error.status not in allowed:
            got = error.name
            message = f"{error.call} returned {got}, where the standard requires {names}"
            raise NonconformanceError(
                "wrong-status", message, expected=names, actual=got, status=error.status
            ) from None
    else:
        message = f"the driver accepted a call for which the standard requires {names}"
        raise NonconformanceError("accepted", message, expected=names, actual="success")


def _index(flat: np.intp, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(int(axis) for axis in np.unravel_index(flat, shape))


def _mismatch(
    what: str,
    wrong: NDArray[np.bool_],
    where: tuple[int, ...],
    actual: NDArray[Any],
    wanted: Any,
    inputs: Inputs | None,
    bound: float | None = None,
    worst_error: float | None = None,
) -> NonconformanceError:
    expected = str(wanted) if bound is None else f"{wanted} ± {bound:.3g}"
    operands = "".join(
        f", {name} = {np.broadcast_to(values, actual.shape)[where]!s}"
        for name, values in (inputs or {}).items()
    )
    error = NonconformanceError(
        "wrong-value" if bound is None else "inaccurate",
        f"{what}: {np.count_nonzero(wrong)} of {wrong.size} elements are wrong; "
        f"at {list(where)}{operands}: expected {expected}, got {actual[where]!s}",
        expected=expected,
        actual=actual[where],
        worst_error=worst_error,
    )
    error.element = WrongElement(
        actual[tuple(slice(at, at + 1) for at in where)],
        wanted,
        None if bound is None else float(bound),
    )
    return error.spanning(wrong)
