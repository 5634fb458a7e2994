"""How an operation is spelt, which operands it takes, and what it must return."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gpuconform.scalars import FLOATS, integer_like
from gpuconform.target import Dialect
from gpuconform_suite.numerics import samples
from gpuconform_suite.numerics.claims import Claims
from gpuconform_suite.shared.forms import DTYPES, Array, Form

TRUTH = "truth"
"""As a result type: the signed integer of the operand's size."""


class Limits(NamedTuple):
    """OpenCL's limits in ULP, by table. 0 stands for correctly rounded."""

    full: float
    embedded: float
    half: float
    half_embedded: float
    double: float | None = None
    """Where it differs from ``full``."""


@dataclass(frozen=True)
class Operation:
    """``reference`` takes doubles if there are ``limits``, and else the operands' own type."""

    name: str
    """Operations of one name share a check."""
    body: str
    reference: Callable[..., Any]
    sampler: samples.Sampler = samples.singles
    only: Dialect | None = None
    """The one dialect that has it, if not all do."""
    spelt: Mapping[Dialect, str] = field(default_factory=dict, hash=False)
    """Its body in the dialects where that is another."""
    result: str | None = None
    types: tuple[str, ...] = FLOATS
    widest_double: int = 16
    defined: Callable[..., Any] | None = None
    """Which operands have a defined result, if not all."""
    any_zero: bool = False
    """Whether a zero result may have either sign."""
    limits: Limits | None = None
    nvidia: tuple[int, int] | None = None
    """The errors that NVIDIA has observed in float and double, from the rounded result."""
    precise: Callable[..., Any] | None = None
    """The function again, taking the mpmath module and then the operands."""
    prescribed: Callable[..., Any] | None = None
    """Ordinary operands at which the standard allows no error."""
    free_at_zero: bool = False
    """Whether the standard omits to prescribe the result at zero."""
    revision: int = 1

    def forms(self, type_name: str, widths: Iterable[int], dialect: Dialect) -> tuple[Form, ...]:
        body = self.spelt.get(dialect, self.body)
        if self.only not in (None, dialect) or type_name not in self.types:
            return ()
        widths = [w for w in widths if type_name != "double" or w <= self.widest_double]
        operands = _OPERANDS[self.sampler].replace("T", type_name).split()
        result = integer_like(type_name, "i") if self.result == TRUTH else self.result
        forms = (Form(body, tuple(operands), result or type_name, width) for width in widths)
        return tuple(form for form in forms if form.width > 1 or not form.has_scalar_operand)

    def cases(self, operands: samples.Operands) -> tuple[samples.Operands, Array]:
        """Return those of the operands at which the result is defined, and the results."""
        if self.defined:
            defined = self.defined(*operands)
            operands = tuple(values[defined] for values in operands)
        given = [values.astype(np.float64) for values in operands] if self.limits else operands
        return operands, np.asarray(self.reference(*given))

    def limit(self, type_name: str, claims: Claims) -> float:
        """The largest error allowed, in ULP from the exact result."""
        if self.limits is None or (not claims.mandated and self.nvidia == (0, 0)):
            return 0
        limits = self.limits
        opencl = {
            "half": limits.half_embedded if claims.embedded else limits.half,
            "float": limits.embedded if claims.embedded else limits.full,
            "double": limits.full if limits.double is None else limits.double,
        }[type_name]
        # NVIDIA guarantees no bound, so only an error that OpenCL would not allow either fails.
        return opencl if claims.mandated else max(opencl, self.nvidia_figure(type_name) + 1)

    def nvidia_figure(self, type_name: str) -> int:
        return self.nvidia[DTYPES[type_name].itemsize == 8] if self.nvidia else 0


_OPERANDS: dict[samples.Sampler, str] = {
    samples.singles: "T",
    samples.pairs: "T T",
    samples.powers: "T T",
    samples.counted: "T int",
    samples.scalings: "T int",
    samples.triples: "T T T",
    samples.everyday: "T T T",
}
