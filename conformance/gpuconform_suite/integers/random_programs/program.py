"""A whole random kernel. Each work-item loads every cell, runs the body and stores every cell."""

from dataclasses import dataclass
from textwrap import indent

import numpy as np

from gpuconform.backends import KernelDevice
from gpuconform.checks import Guarded
from gpuconform.device import Dim3, Launch
from gpuconform.loader import Source
from gpuconform.scalars import INTEGERS
from gpuconform_suite.integers.random_programs.expressions import ARRAY_LENGTH, Variable
from gpuconform_suite.integers.random_programs.statements import (
    MEMBERS,
    Block,
    block_text,
    run_block,
)
from gpuconform_suite.shared.forms import Array, spell

COUNTERS = tuple(Variable(INTEGERS["int"], name) for name in "ij")
FIELDS = tuple(Variable(kind, f"{r}.{name}") for r in "rs" for name, kind in MEMBERS.items())
_ELEMENTS = tuple(Variable(INTEGERS["uint"], f"a[{index}]") for index in range(ARRAY_LENGTH))


@dataclass(frozen=True)
class Program:
    variables: tuple[Variable, ...]
    body: Block
    options: tuple[str, ...] = ()

    @property
    def cells(self) -> tuple[Variable, ...]:
        return (*self.variables, *COUNTERS, *FIELDS, *_ELEMENTS)

    def source(self) -> Source:
        lines = [f"{spell(v.kind.name)} {v.name};" for v in (*self.variables, *COUNTERS)]
        lines += ["Record r, s;", f"uint a[{ARRAY_LENGTH}];"]
        lines += [f"size_t row = get_global_id(0) * {len(self.cells)};"]
        lines += [f"{cell.name} = in[row + {n}];" for n, cell in enumerate(self.cells)]
        lines += [block_text(self.body)]
        lines += [f"out[row + {n}] = {cell.name};" for n, cell in enumerate(self.cells)]
        head = "KERNEL void random_program(GLOBAL const ulong *in, GLOBAL ulong *out)"
        body = indent("\n".join(lines), "    ")
        headers = Source.from_fixture("numerics/schar.h", "integers/record.h").text
        return Source(f"{headers}\n{head}\n{{\n{body}\n}}\n", self.options)

    def evaluate(self, inputs: Array) -> Array:
        """Return the cells after the body, given a row of cells for each work-item."""
        cells, rows = self.cells, []
        for row in inputs.tolist():
            state = {c.name: c.kind.wrap(value) for c, value in zip(cells, row, strict=True)}
            run_block(self.body, state)
            rows.append([state[cell.name] % 2**64 for cell in cells])
        return np.array(rows, np.uint64)

    def execute(self, device: KernelDevice, inputs: Array) -> Array:
        """Do the same on the device. The rows must be a power of two in number."""
        kernel = device.load(device.spec_for(self.source(), "random_program"))
        out = Guarded(device, np.uint64, inputs.shape)
        group = 1 << (min(len(inputs), kernel.group_size_limit).bit_length() - 1)
        shape = Launch(Dim3(len(inputs) // group), Dim3(group))
        kernel.launch(shape, device.upload(inputs), out.buffer)
        return out.read()
