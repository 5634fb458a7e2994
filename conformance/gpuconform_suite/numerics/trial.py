"""Putting one operation, at one type, through its operands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Literal

import numpy as np

from gpuconform.backends import KernelDevice
from gpuconform.checks import NonconformanceError, fingerprint, observe, record_error_share, sized
from gpuconform_suite.numerics import judge, samples
from gpuconform_suite.numerics.claims import Claims, claims_of
from gpuconform_suite.numerics.operation import Operation
from gpuconform_suite.numerics.ulp import ulp_errors
from gpuconform_suite.shared.forms import DTYPES, Array
from gpuconform_suite.shared.samples import FIXED, generator, seeds
from gpuconform_suite.shared.table import Batch, Outputs, Table, heading

Part = Literal["ordinary", "special", "all"]

RANGE_REDUCING = ("sin", "cos", "tan", "sincos")
"""One large lane sends a whole vector down another path, so mixed lanes have their own check."""

_COUNT = 8192
_SIMULATED_COUNT = 256
_MOST_SPECIAL = 2048
_FAR_BEYOND = 4


@dataclass(frozen=True)
class Trial:
    operation: Operation
    forms: Batch
    table: Table

    @property
    def type_name(self) -> str:
        return self.forms[0].operands[0]

    def content(self) -> object:
        return self.table.content(self.forms), _sample(self.operation.sampler, self.type_name)

    def run(self, device: KernelDevice, part: Part, seed: int | None) -> None:
        claims = claims_of(device, self.type_name)
        count = sized(device, _COUNT, interpreter=_SIMULATED_COUNT)
        operands, exact = _cases(self.operation, self.type_name, count, seed)
        chosen = self._choose(operands, exact, part, claims)
        chosen = chosen[:: sized(device, 1, interpreter=1 + len(chosen) // count | 1)]
        if not len(chosen):
            return
        alike = self.operation.name in RANGE_REDUCING and part != "all"
        record = seed is FIXED
        verify = partial(self._judge, exact=exact[chosen], claims=claims, record=record)
        rows = self.table.judge_each(
            device, self.forms, [v[chosen] for v in operands], verify, alike
        )
        if record and self.operation.limit(self.type_name, claims):
            fingerprint(heading(self.forms), np.where(np.isnan(rows), np.nan, rows))

    def _choose(
        self, operands: samples.Operands, exact: Array, part: Part, claims: Claims
    ) -> Array:
        # A device that flushes may give any of several results for a subnormal operand.
        wanted = ~(judge.has_subnormal(operands) & claims.flushes)
        if part != "all":
            wanted &= judge.is_special(self.operation, operands, exact) == (part == "special")
        return np.flatnonzero(wanted)[: _MOST_SPECIAL if part == "special" else None]

    def _judge(self, outputs: Outputs, exact: Array, claims: Claims, record: bool) -> None:
        operation = self.operation
        limit = operation.limit(self.type_name, claims)
        if not limit:
            judge.require_exact(outputs, exact, claims.flushes, operation.any_zero)
            return
        if not claims.mandated and operation.name in ("sinpi", "cospi"):
            operation = replace(operation, any_zero=True)  # CUDA gives these zeros no sign.
        errors = judge.measure(operation, outputs, exact, limit, claims.flushes)
        if record:
            self._record(outputs, float(errors.max()), limit, claims)
        try:
            judge.require_prescribed(operation, outputs, exact)
            judge.require_within(outputs, exact, errors, limit)
        except NonconformanceError as error:
            # Only the worst doubles were confirmed, but those far beyond the limit are wrong too.
            wrong = (errors > limit) | (ulp_errors(outputs.values, exact) > _FAR_BEYOND * limit)
            raise error.spanning(wrong if error.wrong is None else wrong | error.wrong) from None

    def _record(self, outputs: Outputs, worst: float, limit: float, claims: Claims) -> None:
        if np.isfinite(limit):
            record_error_share(outputs.what, worst / limit)
        if not claims.mandated and self.operation.nvidia:
            documented = self.operation.nvidia_figure(self.type_name)
            observe(f"{outputs.what} is within NVIDIA's figure", worst <= documented + 0.5)


def run_all(device: KernelDevice, trials: Sequence[Trial], part: Part) -> None:
    for seed in seeds():
        for trial in trials:
            trial.run(device, part, seed)


@cache
def _sample(sampler: samples.Sampler, type_name: str) -> object:
    with np.errstate(all="ignore"):
        return sampler(generator(FIXED), DTYPES[type_name], 64)


@lru_cache(maxsize=8)
def _cases(
    operation: Operation, type_name: str, count: int, seed: int | None
) -> tuple[samples.Operands, Array]:
    return operation.cases(samples.draw(operation.sampler, type_name, count, seed))
