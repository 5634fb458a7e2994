"""Several programs in one build, since a driver may spend most of a small build on its headers."""

import copy
import re
from functools import lru_cache
from typing import NamedTuple

from gpuconform.backends import Kernel, KernelDevice
from gpuconform.loader import Source
from gpuconform_suite.shared.random_programs.frame import Limits
from gpuconform_suite.shared.random_programs.idioms import HELPERS
from gpuconform_suite.shared.random_programs.program import SPELLINGS, SYMBOL, Program
from gpuconform_suite.shared.random_programs.verify import Growable, check_program

_DEFINED = re.compile(rf"\b(?:{'|'.join([SYMBOL, *HELPERS])}|part_\w+)\b")


class Batch(NamedTuple):
    """It is grown and built once in each process that it is sent to."""

    plans: tuple[Growable, ...]
    limits: Limits

    def kernel(self, index: int, device: KernelDevice) -> Kernel:
        return _kernels(device, self, _programs(self)[index].options)[index]

    def build(self, index: int, device: KernelDevice) -> None:
        self.kernel(index, device)

    def check(self, index: int, device: KernelDevice) -> None:
        check_program(device, _programs(self)[index], self.kernel(index, device))


@lru_cache(maxsize=2)
def _programs(batch: Batch) -> list[Program]:
    return [plan.program(batch.limits) for plan in batch.plans]


@lru_cache(maxsize=4)
def _kernels(device: KernelDevice, batch: Batch, options: tuple[str, ...]) -> dict[int, Kernel]:
    """Build those with these options. No helper is shared, so each is optimised as if alone."""
    texts = {
        index: _DEFINED.sub(rf"\g<0>_{index}", program.text())
        for index, program in enumerate(_programs(batch))
        if program.options == options
    }
    source = Source("\n".join([Source.from_fixture(SPELLINGS).text, *texts.values()]), options)
    shared, kernels = device.spec_for(source, SYMBOL), {}
    for index in texts:
        spec = copy.copy(shared)
        spec.name = f"{SYMBOL}_{index}"
        kernels[index] = device.load(spec)
    return kernels
