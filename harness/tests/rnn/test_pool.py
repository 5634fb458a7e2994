import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from gpuconform.rnn import Attributes, KernelPool, RnnError, Step
from gpuconform.rnn.reference import ReferenceEngine
from gpuconform_suite.shared.rnn.cases import StepCase
from gpuconform_suite.shared.rnn.verify import assert_step, run_step


class SlowCompiler(ReferenceEngine):
    def __init__(self):
        super().__init__()
        self.compiled = []

    def compile(self, step, variant):
        self.compiled.append(step)
        time.sleep(0.05)
        return super().compile(step, variant)


def test_spellings_of_the_same_attributes_share_a_kernel():
    pool = KernelPool.reference()
    spelt = Attributes.lstm(np.int64(8), "Sigmoid", "", "TANH", dtype="f4")
    assert pool.get(spelt) is pool.get(Attributes.lstm(8, "sigmoid", "identity", "tanh"))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_different_attributes_never_collide(dtype):
    pool = KernelPool.reference()
    different = [
        Attributes.lstm(8, "sigmoid", "", "tanh", dtype=dtype),
        Attributes.lstm(8, "sigmoid", "tanh", "", dtype=dtype),
        Attributes.lstm(8, "sigmoid", "tanh", "", peephole=True, dtype=dtype),
        Attributes.lstm(9, "sigmoid", "tanh", "", dtype=dtype),
        Attributes.gru(8, "sigmoid", "tanh", dtype=dtype),
    ]
    assert [pool.get(attributes).attributes for attributes in different] == different
    assert len(set(map(pool.get, different))) == len(different)


def test_threads_share_one_kernel_and_one_compilation():
    pool = KernelPool(SlowCompiler())

    def use(index):
        width = 4 + index % 2
        kernel = pool.get(Attributes.gru(width))
        kernel.run(Step.GRU_FIRST, np.ones((1, 3 * width), np.float32))
        return kernel

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(use, range(16)))) == 2
    assert pool.engine.compiled == [Step.GRU_FIRST]


def test_concurrent_steps_keep_their_own_results(pool):
    cases = [StepCase(90, 4, seed=seed).inputs(Step.GRU_PART2, "float32") for seed in range(24)]
    with ThreadPoolExecutor(4) as threads:
        states = list(threads.map(lambda inputs: run_step(pool, inputs), cases))
    for state, inputs in zip(states, cases, strict=True):
        assert_step(state, inputs)


def test_the_pool_says_what_it_chose(opencl, monkeypatch):
    assert KernelPool.host().choice.name == "numba"
    assert KernelPool.on(opencl).get(Attributes.gru(1)).choice.name == "opencl"
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    assert KernelPool.host().choice == ("reference", "NUMBA_DISABLE_JIT is set")


def test_float64_is_refused_on_a_device_without_it(opencl, monkeypatch):
    monkeypatch.setattr(opencl, "capabilities", opencl.capabilities - {"fp64"})
    kernel = KernelPool.on(opencl).get(Attributes.gru(1, dtype=np.float64))
    with pytest.raises(RnnError, match="has no float64"):
        kernel.run(Step.GRU_FIRST, np.zeros((1, 3)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gate": "softsign"}, "unknown activation 'softsign': choose from sigmoid"),
        ({"cell": None}, "unknown activation None"),
        ({"width": 0}, "width must be a positive integer"),
        ({"width": 2.0}, "width must be a positive integer"),
        ({"width": True}, "width must be a positive integer"),
        ({"dtype": np.float16}, "float32 or float64"),
        ({"dtype": "no such type"}, "float32 or float64"),
        ({"dtype": None}, "float32 or float64"),
    ],
)
def test_bad_attributes_are_refused(change, message):
    with pytest.raises(RnnError, match=message):
        Attributes.lstm(**{"width": 4} | change)
