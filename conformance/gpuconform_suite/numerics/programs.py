"""Every CUDA program of this area."""

from collections.abc import Iterator

from gpuconform.loader import Source
from gpuconform.target import CUDA_C
from gpuconform_suite.numerics import plan
from gpuconform_suite.numerics.conversions import plan_conversions
from gpuconform_suite.numerics.directed import directed_rounding
from gpuconform_suite.numerics.expressions import CONTRACTIBLE
from gpuconform_suite.numerics.options import OPTIONS, under
from gpuconform_suite.shared.table import Table


def cuda_programs() -> Iterator[Source]:
    plans = [each(CUDA_C) for each in (plan.built_ins, plan.alone, plan.expressions)]
    plans.append(directed_rounding())
    tables = [trials[0].table for checks in plans for trials in checks.values()]
    tables += [planned[0].table for planned in plan_conversions(CUDA_C).values()]
    tables += [under(options, CUDA_C)[0].table for options in OPTIONS]
    for table in dict.fromkeys([*tables, Table(CONTRACTIBLE.values())]):
        yield from table.sources()
