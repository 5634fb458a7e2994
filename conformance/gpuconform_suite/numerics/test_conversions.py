"""Conversions to, from and between floating-point types, in every rounding mode."""

from functools import lru_cache, partial

import numpy as np
import pytest
from numpy.random import Generator

from gpuconform.backends import KernelDevice
from gpuconform.checks import OpenCLDevice, clause, current_dialect, made_of, sized
from gpuconform.checks.oracle import once_for_all_devices
from gpuconform.scalars import FLOATS, INTEGERS
from gpuconform_suite.numerics import judge, samples
from gpuconform_suite.numerics.claims import claims_of
from gpuconform_suite.numerics.conversions import Conversion, Planned, plan_conversions
from gpuconform_suite.numerics.rounding import MODES, Exact, to_integer
from gpuconform_suite.shared.forms import DTYPES, Array
from gpuconform_suite.shared.samples import (
    FIXED,
    around_powers_of_two,
    generator,
    random_integers,
    seeds,
    ties_beyond,
)
from gpuconform_suite.shared.table import usable

CHECKS = plan_conversions(current_dialect())


def sample_of_operands() -> list[Array]:
    with np.errstate(all="ignore"):
        return [_operands(name, True, FIXED)[0] for name in ("float", "int")]


@clause(
    "OpenCL C, Explicit Conversions; Vector Data Load and Store Functions",
    cuda="CUDA Math API, Type Casting Intrinsics; PTX ISA, cvt",
)
@made_of(sample_of_operands)
@pytest.mark.parametrize("planned", CHECKS.values(), ids=list(CHECKS))
def test_conversion(device: KernelDevice, planned: list[Planned]) -> None:
    few = sized(device, False, interpreter=True)
    for seed in seeds():
        for conversion, forms, table in usable(device, planned):
            source, target = (claims_of(device, t) for t in (conversion.source, conversion.target))
            values, exact = _operands(conversion.source, few, seed)
            oracle = partial(_expected, conversion, values, exact)
            expected, defined = once_for_all_devices((conversion, few, seed), oracle)
            defined &= ~(judge.has_subnormal([values]) & source.flushes)
            verify = partial(judge.require_exact, exact=expected[defined], flushes=target.flushes)
            table.judge_each(device, forms, [values[defined]], verify)


@clause("OpenCL C, Out-of-Range Behavior and Saturated Conversions")
@pytest.mark.parametrize("type_name", FLOATS)
def test_nan_saturates_to_zero(opencl: OpenCLDevice, type_name: str) -> None:
    claims_of(opencl, type_name)
    values = np.array([np.nan, -np.nan], DTYPES[type_name])
    for mode in MODES:
        for _, forms, table in usable(opencl, CHECKS[f"{type_name}-integer-{mode}-saturated"]):
            table.judge_each(opencl, forms, [values], lambda outputs: outputs.assert_exact(0))


def _expected(conversion: Conversion, values: Array, exact: Exact) -> tuple[Array, Array]:
    """Return the results, and which of them are judged: a NaN made an integer is not."""
    dtype = DTYPES[conversion.target]
    if conversion.target not in INTEGERS:
        rounded = exact.rounded(dtype, conversion.mode.replace("exact", "rte"))
        return rounded, np.ones(len(values), bool)
    expected, inside = to_integer(values, dtype, conversion.mode)
    return expected, ~np.isnan(values) if conversion.saturates else inside


@lru_cache(maxsize=32)
def _operands(type_name: str, few: bool, seed: int | None) -> tuple[Array, Exact]:
    rng, count = generator(seed), 32 if few else 1024
    if type_name in INTEGERS:
        parts = [around_powers_of_two(type_name)[:: 7 if few else 1]]
        parts.append(random_integers(rng, type_name, count if few else 2 * count))
    else:
        parts = [*samples.singles(rng, DTYPES[type_name], count)]
        parts += [part.astype(DTYPES[type_name]) for part in _boundaries(rng, count)]
        parts += [samples.nudged(rng, part) for part in parts[1:]]
    values = np.concatenate(parts)
    return values, Exact.of_array(values)


def _boundaries(rng: Generator, count: int) -> list[Array]:
    """The limits of the integer types, and the ties between neighbours in each narrower type."""
    limits = np.add.outer(2.0 ** np.array([7, 8, 15, 16, 31, 32, 63, 64]), [-1, -0.5, 0, 0.5, 1])
    ties = []
    for narrow in (DTYPES["half"], DTYPES["float"]):
        (lower,) = samples.singles(rng, narrow, count // 4)
        ties.append(ties_beyond(lower[np.isfinite(lower)]))
    return [limits.ravel(), -limits.ravel(), *ties]
