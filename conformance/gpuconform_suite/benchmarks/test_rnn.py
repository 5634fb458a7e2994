"""LSTM and GRU steps and sequences, at sizes from Baidu Research's DeepBench."""

import csv
from functools import cache
from typing import NamedTuple

import pytest

from gpuconform.backends import Device, KernelDevice
from gpuconform.checks import (
    FULL,
    STANDARD,
    Measure,
    backends,
    clause,
    made_of,
    note,
    primary,
    require_memory,
    revision,
    sized,
)
from gpuconform.rnn import KernelPool, State, Step
from gpuconform.target import registry
from gpuconform_fixtures import KERNELS, ROOT
from gpuconform_suite.benchmarks.resident import ResidentStep
from gpuconform_suite.shared.gemm.routes import GEMM_CONTENT
from gpuconform_suite.shared.rnn.cases import SequenceCase
from gpuconform_suite.shared.rnn.verify import assert_sequence

pytestmark = [
    backends(*registry()),
    clause("The result lies within the bounds of the rnn area"),
    made_of(KERNELS / "rnn"),
    revision(2),
]

# A CPU runs only as many of a sequence's steps as fit in this much work.
CPU_FLOPS = 2_000_000_000
# DeepBench's larger sequences repeat these at a cost of gigabytes.
WIDEST, LONGEST = 2048, 187
# DeepBench measures cuDNN, whose GRU resets after the matrix.
FORMS = {"lstm": "lstm", "gru": "gru_reset_after"}


class Shape(NamedTuple):
    cell: str
    hidden: int
    batch: int
    steps: int

    def __str__(self) -> str:
        return f"{self.cell}-h{self.hidden}-b{self.batch}-t{self.steps}"


PRIMARY = Shape("lstm", 512, 4, 25)
USUAL = (
    Shape("lstm", 256, 1, 150),
    Shape("lstm", 256, 64, 150),
    Shape("lstm", 1024, 32, 25),
    Shape("gru", 1536, 1, 187),
    Shape("gru", 1536, 32, 187),
)


def _deepbench() -> list[object]:
    with (ROOT / "shapes" / "deepbench-rnn.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    shapes = {Shape(row["cell"], *(int(row[key]) for key in Shape._fields[1:])) for row in rows}
    marks = {PRIMARY: primary()} | dict.fromkeys(USUAL, STANDARD)
    return [
        pytest.param(shape, id=str(shape), marks=marks.get(shape, FULL))
        for shape in sorted(shapes)
        if shape.hidden <= WIDEST and 1 < shape.steps <= LONGEST
    ]


@cache
def _pool(device: Device) -> KernelPool:
    """One thread on the host, whose timing other work disturbs least."""
    return KernelPool.on(device) if isinstance(device, KernelDevice) else KernelPool.host(threads=1)


@primary()
@pytest.mark.parametrize(
    "step", [Step.LSTM_NEXT, pytest.param(Step.GRU_PART2, marks=STANDARD)], ids=str
)
def test_rnn_step(device: Device, measure: Measure, step: Step) -> None:
    """On a GPU, all 25 steps of a batch of 128 at once, to outgrow its cache."""
    width, rows = sized(device, (2048, 128 * 25), cpu=(1024, 128), interpreter=(32, 8))
    require_memory(device, 7 * 4 * width * rows)
    resident = ResidentStep(_pool(device), step, width, rows)
    parameters = {"width": width, "rows": rows, "type": "float32"}
    measure(resident.call, unit="GB/s", work=resident.bytes_moved / 1e9, parameters=parameters)
    resident.verify()


@made_of(*GEMM_CONTENT)
@pytest.mark.parametrize("shape", _deepbench())
def test_rnn_sequence(device: Device, measure: Measure, shape: Shape) -> None:
    step_flops = 16 * shape.batch * shape.hidden**2
    on_cpu = shape._replace(steps=min(shape.steps, max(2, CPU_FLOPS // step_flops)))
    shape = sized(device, shape, cpu=on_cpu, emulator=Shape(shape.cell, 8, 2, 2))
    require_memory(device, 32 * shape.hidden * (shape.hidden + shape.batch * shape.steps))
    case = SequenceCase(shape.hidden, shape.hidden, shape.batch, shape.steps)
    sequence = case.inputs(FORMS[shape.cell], "float32")
    pool = _pool(device)
    note("implementation", ": ".join(pool.choice))
    plan = pool.load(sequence.layer).prepare(sequence.inputs)

    work = sequence.layer.flops(shape.steps, shape.batch) / 1e9
    measure(plan.execute, unit="GFLOP/s", work=work, parameters=shape._asdict())

    last_sample = State(*(values[:, -1:] for values in plan.result() if values is not None))
    assert_sequence(last_sample, sequence._replace(inputs=sequence.inputs[:, -1:]))
