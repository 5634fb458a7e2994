"""Sequences in one launch. The stand-in runs blocks in turn, so each here owns every unit."""

import subprocess
import sys
from dataclasses import replace
from itertools import product

import pytest

from gpuconform.rnn import Attributes, Step
from gpuconform.rnn.persistent import sequence_source
from gpuconform.rnn.persistent.tiling import best_tiling, serves
from support import cuda_standin
from support.hardware import H100
from support.nvidia_compilers import COMPILERS

ON_THE_STAND_IN = """
from gpuconform.backends import load_driver
from gpuconform.rnn.persistent import Tiling, network
from gpuconform_suite.shared.rnn.cases import SequenceCase
from gpuconform_suite.shared.rnn.verify import assert_sequence, guarded_pool

pool = guarded_pool(load_driver("cuda").open_device(0))
network.serves = lambda hardware: True
for form, case, tiling in [
    ("lstm_peephole", SequenceCase(7, 4, 6, 3), Tiling(4, 8, 4, 1, 4, 128, 3, True)),
    ("lstm", SequenceCase(60, 3, 5, 2, False), Tiling(4, 64, 8, 2, 2, 16, 3, True)),
    ("gru_reset_after", SequenceCase(52, 4, 3, 3), Tiling(3, 64, 4, 1, 2, 16, 2, False)),
    ("gru_reset_after", SequenceCase(5, 2, 1, 2, False), Tiling(3, 8, 1, 1, 1, 128, 2, True)),
    ("lstm", SequenceCase(11, 2, 3, 2), Tiling(4, 12, 4, 3, 4, 256, 2, True)),
    ("gru_reset_after", SequenceCase(20, 2, 7, 2), Tiling(3, 24, 8, 3, 4, 64, 3, False)),
    ("gru", SequenceCase(5, 2, 1, 2), Tiling(2, 8, 1, 1, 1, 128, 2, True)),
    ("lstm", SequenceCase(5, 2, 1, 2), None),
]:
    network.best_tiling = lambda *_: tiling
    sequence = case.inputs(form, "float32")
    plan = pool.load(sequence.layer).prepare(sequence.inputs, sequence.initial)
    plan.execute()
    assert_sequence(plan.result(), sequence)
    print("fused" if len(plan._calls) == 3 else "stepwise")
"""


def test_sequences_on_the_stand_in(tmp_path):
    environment = cuda_standin.environment(tmp_path)
    command = [sys.executable, "-c", ON_THE_STAND_IN]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["fused"] * 6 + ["stepwise"] * 2, done.stderr


@pytest.mark.parametrize(
    "hardware", [H100, replace(H100, cores=16), replace(H100, cores=84, opt_in_memory=101376)]
)
def test_blocks_cover_the_layer_and_are_all_resident(hardware):
    for gates, width, batch in product((3, 4), (1, 75, 256, 750, 1024), (1, 5, 64)):
        if tiling := best_tiling(hardware, gates, width, batch):
            across, down, _ = tiling.launch(width, batch).blocks
            assert across * tiling.units >= width
            assert down * tiling.rows >= batch
            assert across * down <= hardware.cores
            assert tiling.shared_bytes(width) <= hardware.opt_in_memory
        else:
            assert hardware != H100


def test_what_does_not_fit_goes_step_by_step():
    assert best_tiling(H100, 4, 1024, 64).resident
    assert not best_tiling(H100, 4, 2048, 4).resident
    assert best_tiling(H100, 4, 1024, 10_000) is None
    assert serves(H100)
    assert not serves(replace(H100, compute_capability=(7, 5)))
    assert not serves(replace(H100, capabilities=frozenset()))


@pytest.mark.parametrize("compiler", COMPILERS, ids=lambda compiler: compiler.name)
def test_kernel_passes_the_drivers_compilers(compiler):
    if not compiler.path:
        pytest.skip(f"{compiler.name} is not installed: see .ci/run")
    compiler = replace(compiler, target=max(compiler.target, (8, 0)))
    tiling, variant = best_tiling(H100, 4, 512, 16), Attributes.lstm(1).variant
    source = sequence_source(Step.LSTM_NEXT, variant, tiling, specialised=True)
    assert b".text.rnn_sequence" in compiler.assemble(compiler.ptx_for(source))
