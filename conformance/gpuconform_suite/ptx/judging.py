"""Running a module of programs, on a GPU or in the interpreter, and comparing with the oracle."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends import Device, DriverError
from gpuconform.backends.sass.decoding import NotInterpretedError
from gpuconform.backends.sass.driver import SassDevice
from gpuconform.backends.sass.machine import FaultError, MachineCode
from gpuconform.backends.transcript import WrongElement
from gpuconform.checks import CudaDevice, Guarded
from gpuconform.device import Dim3, Launch
from gpuconform.guards import POISON
from gpuconform.loader import Format
from gpuconform.target.statuses import CuStatus
from gpuconform_suite.ptx import text
from gpuconform_suite.ptx.forms import BITS
from gpuconform_suite.ptx.generator import THREADS, input_rows
from gpuconform_suite.ptx.model import REGISTERS, Program

_UNWRITTEN = int.from_bytes(bytes([POISON]) * 8, "little")


class Fault(NamedTuple):
    kind: str
    """``wrong-value``, ``refused`` by the compiler, or ``astray``."""
    message: str
    expected: str = "a result"
    actual: str = "none"
    thread: int = 0
    element: WrongElement | None = None
    evidence: str = ""


class Unjudged(NamedTuple):
    reason: str


Outcome = Fault | Unjudged | None
Cells = NDArray[np.uint64]


@cache
def input_cells() -> Cells:
    return np.array([[row[name] for name in REGISTERS] for row in input_rows()], np.uint64)


def compared(program: Program, cells: Cells) -> Fault | None:
    """Every cell but those of the outputs must still be poisoned."""
    masks = {name: (1 << (32 if name[0] == "p" else BITS[name[0]])) - 1 for name in program.outputs}
    stored = np.array([masks.get(name, 0) for name in REGISTERS], np.uint64)
    if ((cells ^ np.uint64(_UNWRITTEN)) & ~stored).any():
        return Fault("astray", "it stores outside its outputs")
    columns = [REGISTERS.index(name) for name in program.outputs]
    for thread, words in enumerate((cells & stored)[:, columns].tolist()):
        row = input_rows()[thread]
        wanted = program.results(row) or words
        for column, word, right in zip(columns, words, wanted, strict=True):
            if word != right:
                given = ", ".join(f"%{each} = {row[each]:#x}" for each in program.inputs())
                message = (
                    f"%{REGISTERS[column]} is {word:#x}, not {right:#x}, from {given or 'no input'}"
                )
                cell = cells[thread, column : column + 1]
                element = WrongElement(cell, int(cell[0]) ^ word ^ right, None)
                return Fault("wrong-value", message, hex(right), hex(word), thread, element)
    return None


class Bench(ABC):
    architecture: int
    is_interpreted = False

    def outcomes(self, programs: Sequence[Program]) -> list[Outcome]:
        """A module that the compiler refuses is halved until the programs at fault stand alone."""
        try:
            return self._outcomes(programs) if programs else []
        except DriverError as error:
            if error.status != CuStatus.INVALID_PTX:
                raise
            if len(programs) == 1:
                return [Fault("refused", str(error), actual=error.name)]
        half = len(programs) // 2
        return self.outcomes(programs[:half]) + self.outcomes(programs[half:])

    def confirmed(self, programs: Sequence[Program]) -> list[Outcome]:
        """Return the outcomes that may be reported."""
        return self.outcomes(programs)

    @abstractmethod
    def _outcomes(self, programs: Sequence[Program]) -> list[Outcome]: ...


class GpuBench(Bench):
    def __init__(self, device: CudaDevice) -> None:
        self._device = device
        self.architecture = 10 * device.capability[0] + device.capability[1]

    def _outcomes(self, programs: Sequence[Program]) -> list[Outcome]:
        module = self._device.build(Format.PTX, text.module(programs, self.architecture).encode())
        out = Guarded(self._device, np.uint64, (len(programs), *input_cells().shape))
        inputs = self._device.upload(input_cells())
        block = Launch(Dim3(1), Dim3(THREADS))
        for index in range(len(programs)):
            kernel = module.kernel(text.kernel_name(index))
            kernel.launch(block, out.buffer, inputs, np.uint32(index * THREADS))
        return list(map(compared, programs, out.read()))


class InterpretedBench(Bench):
    is_interpreted = True

    def __init__(self, device: SassDevice, optimised: bool = True) -> None:
        self._device, self._optimised = device, optimised
        self.architecture = device.architecture

    def confirmed(self, programs: Sequence[Program]) -> list[Outcome]:
        """A program that is also wrong unoptimised may show a mistake of the interpreter."""
        outcomes = self.outcomes(programs)
        faulty = [n for n, outcome in enumerate(outcomes) if isinstance(outcome, Fault)]
        plain = InterpretedBench(self._device, optimised=False)
        for n, second in zip(faulty, plain.outcomes([programs[n] for n in faulty]), strict=True):
            if isinstance(second, Unjudged):
                outcomes[n] = second
            elif second:
                outcomes[n] = Unjudged(f"{second.kind} when unoptimised too")
        return outcomes

    def _build(self, programs: Sequence[Program]) -> list[MachineCode]:
        kernels = self._device.build(text.module(programs, self.architecture), self._optimised)
        return [kernels[text.kernel_name(index)] for index in range(len(programs))]

    def _outcomes(self, programs: Sequence[Program]) -> list[Outcome]:
        return list(map(self._outcome, programs, self._build(programs)))

    def _outcome(self, program: Program, code: MachineCode) -> Outcome:
        out = np.full_like(input_cells(), _UNWRITTEN)
        try:
            self._device.launch(code, THREADS, [out, input_cells().copy()], 0)
            fault = compared(program, out)
        except NotInterpretedError as error:
            return Unjudged(f"the interpreter does not know {error}")
        except FaultError as error:
            fault = Fault("astray", str(error))
        caution = "This result is interpreted: no GPU has confirmed it."
        return fault and fault._replace(evidence=f"{caution} The machine code:\n{code}")


def bench_of(device: Device) -> Bench:
    if isinstance(device, SassDevice):
        return InterpretedBench(device)
    return GpuBench(cast(CudaDevice, device))
