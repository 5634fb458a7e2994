"""From a program to its first result. Some drivers finish compiling only at the first launch."""

import secrets

import numpy as np
import pytest
from numpy.typing import NDArray

from gpuconform.backends import Buffer, Kernel, KernelDevice
from gpuconform.checks import (
    CudaDevice,
    Measure,
    OpenCLDevice,
    assert_exact,
    clause,
    made_of,
    pick,
    primary,
    revision,
    sized,
)
from gpuconform_suite.benchmarks.sources import TALLY, scramble

pytestmark = [
    clause("A compiled program computes what its source says"),
    primary(),
    revision(2),
    made_of(scramble(0)),
]

_ITEMS = 64
_ROUNDS = 3


@pytest.fixture(autouse=True)
def resident(device: KernelDevice) -> Buffer:
    """Keep a program and a small buffer on the device, as any application has.

    Without them, NVIDIA's driver maps and unmaps a block of memory in every sample, and the figure
    would depend on what earlier benchmarks of the process have left behind.
    """
    counter = device.upload(np.zeros(1, np.uint32))
    device.kernel(TALLY, "tally").launch_over(1, counter, group=1)
    device.synchronize()
    return counter


def test_cold_compile(opencl: OpenCLDevice, measure: Measure) -> None:
    _measure_unseen_programs(opencl, measure)


def test_ptx_jit(cuda: CudaDevice, measure: Measure) -> None:
    _measure_unseen_programs(cuda, measure)


def test_binary_load(device: KernelDevice, measure: Measure) -> None:
    salt, results = 1, []
    candidate = next(device.candidates(device.spec_for(scramble(salt), "scramble")))
    binary = device.build(candidate.format, candidate.read()).binary()
    measure(
        lambda: results.append(_run(device.build(device.binary_format, binary).kernel("scramble"))),
        unit="ms",
        clock="host",
        parameters={},
    )
    assert_exact(np.array(results), _expected(salt), "the scrambled words")


def _measure_unseen_programs(device: KernelDevice, measure: Measure) -> None:
    """Each sample's code is new to every cache. NVRTC's share is done beforehand, untimed."""
    salts, specs, results = [], [], []

    def write_program() -> None:
        salts.append(secrets.randbits(32))
        specs.append(device.spec_for(scramble(salts[-1]), "scramble"))

    def compile_and_run() -> None:
        results.append(_run(device.load(specs[-1])))

    # The first program of a process also pays for loading the compiler.
    device.load(device.spec_for(scramble(secrets.randbits(32)), "scramble"))
    measure(
        compile_and_run,
        unit="ms",
        clock="host",
        setup=write_program,
        warm_up=False,
        least_samples=sized(device, 8, cpu=pick(1, 1, 5)),
        parameters={},
    )
    assert_exact(np.array(results), [_expected(salt) for salt in salts], "the scrambled words")


def _run(kernel: Kernel) -> NDArray[np.uint32]:
    words = kernel.device.allocate(4 * _ITEMS)
    kernel.launch_over(_ITEMS, words, np.uint32(_ROUNDS))
    return words.read(np.uint32)


def _expected(salt: int) -> list[int]:
    words = list(range(_ITEMS))
    for _ in range(_ROUNDS):
        words = [(word ^ salt) * 2654435761 % 2**32 for word in words]
        words = [word ^ word >> 15 for word in words]
    return words
