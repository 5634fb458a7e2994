"""Several programs in one build, since a driver may spend most of a small build on its headers."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from gpuconform.backends import Kernel, KernelDevice
from gpuconform.loader import Source
from gpuconform_suite.shared.random_programs.frame import Limits
from gpuconform_suite.shared.random_programs.program import SPELLINGS, SYMBOL, Program
from gpuconform_suite.shared.random_programs.verify import Growable, check_program

Key = TypeVar("Key")
_DEFINITION = re.compile(
    r"^(?:#define|typedef .*(?= \w+;)|(?:DEVICE|HELPER|OUT_OF_LINE|CONSTANT_DATA) \w+) (\w+)", re.M
)


def built_together(
    device: KernelDevice, texts: Mapping[Key, str], symbol: str, options: tuple[str, ...]
) -> dict[Key, Kernel]:
    """Each text keeps its own helpers and macros, and so is optimised as if it were alone."""
    parts = [Source.from_fixture(SPELLINGS).text]
    for number, text in enumerate(texts.values()):
        names = "|".join([symbol, *_DEFINITION.findall(text)])
        parts.append(re.sub(rf"\b(?:{names})\b", rf"\g<0>_{number}", text))
    shared, kernels = device.spec_for(Source("\n".join(parts), options), symbol), {}
    for number, key in enumerate(texts):
        spec = copy.copy(shared)
        spec.name = f"{symbol}_{number}"
        kernels[key] = device.load(spec)
    return kernels


@dataclass(frozen=True)
class Batch:
    """It is grown and built once in each process that it is sent to."""

    plans: tuple[Growable, ...]
    limits: Limits

    def kernel(self, index: int, device: KernelDevice) -> Kernel:
        return _kernels(device, self, _programs(self)[index].options)[index]

    def build(self, index: int, device: KernelDevice) -> None:
        self.kernel(index, device)

    def check(self, index: int, device: KernelDevice, may_spin: bool = False) -> None:
        check_program(device, _programs(self)[index], self.kernel(index, device), may_spin)


@lru_cache(maxsize=2)
def _programs(batch: Batch) -> list[Program]:
    return [plan.program(batch.limits) for plan in batch.plans]


@lru_cache(maxsize=4)
def _kernels(device: KernelDevice, batch: Batch, options: tuple[str, ...]) -> dict[int, Kernel]:
    programs = enumerate(_programs(batch))
    texts = {index: program.text() for index, program in programs if program.options == options}
    return built_together(device, texts, SYMBOL, options)
