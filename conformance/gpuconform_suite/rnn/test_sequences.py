"""Whole sequences: chains of GEMMs and cell steps that never return to the host."""

import numpy as np
import pytest
from hypothesis import given

from gpuconform.backends import Device
from gpuconform.checks import (
    STANDARD,
    assert_exact,
    backends,
    clause,
    examples,
    fingerprint,
    made_of,
    pick,
    sized,
)
from gpuconform.target import registry
from gpuconform_fixtures import KERNELS
from gpuconform_suite.rnn.strategies import DTYPES, sequence_cases
from gpuconform_suite.shared.gemm.routes import GEMM_CONTENT
from gpuconform_suite.shared.rnn.cases import FORMS, SequenceCase
from gpuconform_suite.shared.rnn.verify import assert_same_bits, assert_sequence, guarded_pool

pytestmark = [
    backends(*registry()),
    examples(smoke=2, standard=8, full=150),
    clause(
        "OpenCL API, Execution of Kernel-Instances: an in-order queue; "
        "OpenCL C, Relative Error as ULPs",
        cuda="CUDA Programming Guide, Streams; Mathematical Functions",
        host="IEEE 754, Operations",
    ),
    pytest.mark.parametrize("form", FORMS),
    pytest.mark.parametrize("dtype", DTYPES),
    made_of(KERNELS / "rnn", *GEMM_CONTENT),
]


# A batch of one takes a GEMM program of its own, which the smoke profile cannot afford to build.
@given(case=sequence_cases(least_batch=pick(2, 1, 1)))
def test_sequence_is_within_bounds(
    device: Device, form: str, dtype: str, case: SequenceCase
) -> None:
    sequence = case.inputs(form, dtype)
    network = guarded_pool(device).load(sequence.layer)
    assert_sequence(network.run(sequence.inputs, sequence.initial), sequence)


@STANDARD
@given(case=sequence_cases(least_batch=2))
def test_sequences_in_a_batch_are_independent(
    device: Device, form: str, dtype: str, case: SequenceCase
) -> None:
    layer, inputs, initial = case.inputs(form, dtype)
    network, row = guarded_pool(device).load(layer), case.seed % case.batch
    together = network.run(inputs, initial).hidden
    inputs[:, np.arange(case.batch) != row] = np.nan
    alone = network.run(inputs, initial).hidden
    assert_exact(alone[:, row], together[:, row], f"sequence {row}, once the others are NaN")


def _long_case(device: Device) -> SequenceCase:
    little = SequenceCase(width=5, features=3, batch=2, steps=pick(4, 20, 100))
    return sized(device, SequenceCase(75, 40, 5, pick(20, 150, 3000)), emulator=little)


@STANDARD
def test_long_sequence_is_within_bounds(device: Device, form: str, dtype: str) -> None:
    sequence = _long_case(device).inputs(form, dtype)
    states = guarded_pool(device).load(sequence.layer).run(sequence.inputs)
    assert_sequence(states, sequence)
    fingerprint("the hidden state", states.hidden)


def test_long_sequence_repeats_bit_for_bit(device: Device, form: str, dtype: str) -> None:
    """Other inputs run in between, so that a step that is skipped cannot find its old result."""
    layer, inputs, _ = _long_case(device).inputs(form, dtype)
    network = guarded_pool(device).load(layer)
    first = network.run(inputs)
    network.run(-inputs)
    assert_same_bits(network.run(inputs), first, "when the sequence runs again")
