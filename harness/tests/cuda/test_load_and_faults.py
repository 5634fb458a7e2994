"""The soak and the deliberate faults over the stand-in. Scenarios run in a child process."""

import os

import numpy as np
import pytest

from gpuconform.checks import NonconformanceError, context
from gpuconform.errors import InputError
from gpuconform.report.soak import require_minutes
from gpuconform.runner.job import Target
from gpuconform.runner.options import RunOptions


def configured():
    context.configure(RunOptions(profile="smoke", disruptive=True), Target(backend="cuda"))
    return context.current_device()


def deliberate_faults(driver):
    from gpuconform_suite.stability.test_faults import test_fault_is_reported_and_contained as check

    device = configured()
    for fault in ("illegal_address", "misaligned_address", "trap"):
        check(device, fault)
    for answer, kind in (("lost", "fault-unreported"), ("700", "wrong-status")):
        os.environ.update(STANDIN_FAULT_trap_if=answer)
        with pytest.raises(NonconformanceError) as caught:
            check(device, "trap")
        assert caught.value.signature.kind == kind


def soak_sees_corruption(driver):
    from gpuconform_suite.stability.load import MemoryWalk, Products

    device = configured()
    walk, products = MemoryWalk(device), Products(device)
    for _ in range(6 * walk.blocks):
        walk.step()
    block = walk._blocks[0]
    block.write(block.read(np.uint32, 1, 4 * 2000) ^ np.uint32(1 << 17), 4 * 2000)
    with pytest.raises(NonconformanceError, match="1 words are wrong; at word 2000"):
        walk.step()
    products.enqueue(1)
    products.verify()
    products._multiply = lambda: None
    products.enqueue(1)
    with pytest.raises(NonconformanceError, match="1024 words are wrong"):
        products.verify()


@pytest.mark.parametrize("scenario", [deliberate_faults, soak_sees_corruption])
def test_scenario(over_standin, scenario):
    over_standin(scenario, small_work=1)


@pytest.mark.parametrize("minutes", [0, -1, float("nan"), float("inf"), 10**5])
def test_impossible_soak_is_refused(minutes):
    with pytest.raises(InputError, match="--soak"):
        require_minutes(minutes)
