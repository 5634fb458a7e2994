"""NCCL's collectives among all the selected GPUs. The first of them runs the checks for all."""

from collections.abc import Iterator
from typing import get_args

import numpy as np
import pytest

from gpuconform.backends.cuda import nccl
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    Guarded,
    Measure,
    alone,
    assert_exact,
    clause,
    note,
    pick,
    primary,
    require_memory,
    sized,
    skip_for,
    sub_case,
)
from gpuconform.report.model import Missing
from gpuconform_suite.interconnect.peers import name_of, require_room, selected

pytestmark = [alone(), clause("NCCL User Guide, Collective Operations")]


@pytest.fixture
def communicator(cuda: CudaDevice) -> Iterator[nccl.Communicator]:
    gpus = selected(cuda)
    if cuda is not gpus[0]:
        skip_for(Missing.FIRST_PLACE)
    require_room(cuda, *gpus)
    note("NCCL", nccl.version() or skip_for(Missing.NCCL))
    with nccl.Communicator(gpus) as ranks:
        yield ranks


class Exchange:
    """One collective's buffers. Its values are small integers, whose sum is exact in any order."""

    def __init__(self, ranks: nccl.Communicator, collective: nccl.Collective, share: int) -> None:
        self._ranks, self._collective = ranks, collective
        gpus = ranks.devices
        count = share if collective == "all_gather" else share * len(gpus)
        generator = np.random.default_rng(share)
        sent = [generator.integers(2**15, None, count, np.int16).astype(np.float32) for _ in gpus]
        if collective == "reduce_scatter":
            self._expected = np.split(np.sum(sent, axis=0), len(gpus))
        elif collective == "all_reduce":
            self._expected = [np.sum(sent, axis=0)] * len(gpus)
        else:
            whole = np.concatenate(sent) if collective == "all_gather" else sent[nccl.ROOT]
            self._expected = [whole] * len(gpus)
        for gpu in gpus:
            require_memory(gpu, 8 * share * len(gpus))
        self._sent = [gpu.upload(data) for gpu, data in zip(gpus, sent, strict=True)]
        self._received = [Guarded(gpu, np.float32, self._expected[0].size) for gpu in gpus]

    def enqueue(self) -> None:
        self._ranks.enqueue(self._collective, self._sent, [each.buffer for each in self._received])

    def verify(self) -> None:
        self._ranks.synchronize()
        for gpu, out, want in zip(self._ranks.devices, self._received, self._expected, strict=True):
            assert_exact(out.read(), want, f"{self._collective} on {name_of(gpu)}")


def test_nccl_collectives(cuda: CudaDevice, communicator: nccl.Communicator) -> None:
    """NCCL chooses its algorithm and protocol by size, so each collective runs at three."""

    def check(collective: nccl.Collective, share: int) -> None:
        exchange = Exchange(communicator, collective, share)
        exchange.enqueue()
        exchange.verify()

    largest = sized(cuda, pick(2**18, 2**20, 2**22), interpreter=2**13)
    for collective in get_args(nccl.Collective):
        for share in (1, 4099, largest):
            sub_case(collective, check, collective, share)


@STANDARD
@pytest.mark.parametrize(
    "collective", [pytest.param("all_reduce", marks=primary()), "all_gather", "reduce_scatter"]
)
def test_nccl_bus_bandwidth(
    cuda: CudaDevice, communicator: nccl.Communicator, measure: Measure, collective: nccl.Collective
) -> None:
    """As nccl-tests define it: the rate at which each rank must send, whatever their number."""
    ranks, repeats = len(communicator.devices), 10
    share = sized(cuda, 2**24, interpreter=2**12) // ranks
    exchange = Exchange(communicator, collective, share)
    passes = 2 if collective == "all_reduce" else 1

    def run() -> None:
        for _ in range(repeats):
            exchange.enqueue()
        communicator.synchronize()

    measure(
        run,
        unit="GB/s",
        work=passes * (ranks - 1) * 4 * share / 1e9,
        clock="host",
        repeats=repeats,
        parameters={"bytes": 4 * share * ranks, "ranks": ranks, "nccl": nccl.version()},
    )
    exchange.verify()
