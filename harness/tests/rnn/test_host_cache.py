"""A process takes the host's code from Numba's cache, where an earlier one has left it."""

import os
import subprocess
import sys

SCRIPT = """
from numba.core import event
from gpuconform.rnn import KernelPool
from gpuconform_suite.shared.rnn.cases import SequenceCase
from gpuconform_suite.shared.rnn.verify import assert_sequence
from gpuconform.checks import evidence

evidence.begin("rnn.cached")
sequence = SequenceCase(20, 9, 3, 4).inputs("lstm", "float32")
with event.install_recorder("numba:compile") as compilations:
    states = KernelPool.host(threads=1).load(sequence.layer).run(sequence.inputs)
assert_sequence(states, sequence)
print(len(compilations.buffer))
"""


def test_the_second_process_compiles_nothing_and_is_as_right(tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", SCRIPT]
    first, second = (int(subprocess.check_output(command, env=variables)) for _ in range(2))
    assert first > second == 0
