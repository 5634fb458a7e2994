"""The launches in which remainders of wide doubles have been seen to spin, with no oracle."""

from functools import cache
from typing import cast

import numpy as np

from gpuconform.backends import KernelDevice
from gpuconform.checks import current_device
from gpuconform_suite.numerics import plan, samples
from gpuconform_suite.shared.forms import Array
from gpuconform_suite.shared.samples import FIXED

_trials = cache(plan.wide_remainders)


def prepare() -> None:
    _apply([np.ones(64)] * 2)


def launch() -> None:
    with np.errstate(all="ignore"):
        _apply(list(samples.draw(samples.pairs, "double", 8192, FIXED)))


def _apply(operands: list[Array]) -> None:
    device = cast(KernelDevice, current_device())
    for trial in _trials():
        trial.table.judge_each(device, trial.forms, operands, lambda _: None)
