"""Single time steps against the float64 formulas."""

import numpy as np
import pytest
from hypothesis import given

from gpuconform.backends import Device
from gpuconform.checks import (
    STANDARD,
    assert_exact,
    assert_within,
    backends,
    clause,
    examples,
    fingerprint,
    from_profile,
    made_of,
    needs,
    note,
    sized,
    sub_case,
)
from gpuconform.rnn import Step
from gpuconform.rnn.attributes import SIGMOID_MAX, SIGMOID_MIN
from gpuconform.target import registry
from gpuconform_fixtures import KERNELS
from gpuconform_suite.rnn.strategies import DTYPES, STEPS, affordable_recipes, step_cases
from gpuconform_suite.shared.rnn.cases import Recipe, StepCase, StepInputs
from gpuconform_suite.shared.rnn.verify import (
    assert_same_bits,
    assert_step,
    guarded_pool,
    named,
    run_step,
    step_bounds,
)

ACCURACY = clause(
    "OpenCL C, Relative Error as ULPs",
    cuda="CUDA Programming Guide, Mathematical Functions",
    host="IEEE 754, Operations",
)
SPECIAL_VALUES = clause(
    "OpenCL C, INF, NaN and Denormalized Numbers",
    cuda="CUDA Programming Guide, Floating-Point Computation",
    host="IEEE 754, Infinity, NaNs and sign bit",
)
SAME_OPERANDS = clause("IEEE 754, Operations: equal operands give equal results")

pytestmark = [
    backends(*registry()),
    examples(smoke=3, standard=12, full=300),
    made_of(KERNELS / "rnn"),
]
every_type = pytest.mark.parametrize("dtype", DTYPES)
every_step = pytest.mark.parametrize("step", STEPS)


@ACCURACY
@examples(smoke=5, standard=25, full=500)
@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=needs("fp64"))])
@every_step
@given(case=step_cases())
def test_step_is_within_bounds(device: Device, step: Step, dtype: str, case: StepCase) -> None:
    inputs = case.inputs(step, dtype)
    assert_step(run_step(guarded_pool(device), inputs), inputs)


@ACCURACY
@STANDARD
@every_type
@every_step
def test_each_activation_works_in_each_position(device: Device, step: Step, dtype: str) -> None:
    """Also fingerprints the outputs, so that a gate sees them drift within the bounds."""
    cases = (StepCase(37, 2, each).inputs(step, dtype) for each in affordable_recipes(device))
    outputs = []

    def check(inputs: StepInputs) -> None:
        state = run_step(guarded_pool(device), inputs)
        assert_step(state, inputs)
        outputs.append(state.hidden)

    for inputs in {case.attributes: case for case in cases}.values():
        sub_case(str(inputs.attributes), check, inputs)
    if outputs:
        fingerprint("the hidden state", np.stack(outputs))


def _specialised(step: Step, dtype: str) -> object:
    """Each is a program of its own, so the shallower profiles take fewer."""
    marks = [needs("fp64")] if dtype == "float64" else []
    if (step, dtype) != (Step.LSTM_NEXT, "float32"):
        usual = dtype == "float32" or step is Step.LSTM_NEXT
        marks.append(from_profile("standard" if usual else "full"))
    return pytest.param(step, dtype, marks=marks, id=f"{step}-{dtype}")


@ACCURACY
@pytest.mark.parametrize(
    ("step", "dtype"),
    [_specialised(step, dtype) for step in Step for dtype in ("float32", "float64")],
)
def test_specialised_step_is_within_bounds(device: Device, step: Step, dtype: str) -> None:
    """With constant attributes a compiler vectorises and contracts what it otherwise cannot."""
    pool = guarded_pool(device, specialise=True)
    note("implementation", ": ".join(pool.choice))
    inputs = StepCase(500, sized(device, 32, interpreter=2)).inputs(step, dtype)
    state = run_step(pool, inputs)
    assert_step(state, inputs)
    for name, values in named(state):
        fingerprint(name, values)


@SAME_OPERANDS
@every_type
@pytest.mark.parametrize("step", [Step.LSTM_NEXT, Step.GRU_PART2], ids=str)
@given(case=step_cases([Recipe()]))
def test_activations_saturate_at_the_clamps(
    device: Device, step: Step, dtype: str, case: StepCase
) -> None:
    """All finite gates beyond a clamp give the same bits.

    Not those of the clamp itself: a compiler may fold the clamped branch at another precision.
    """
    pool, inputs = guarded_pool(device), case.inputs(step, dtype)
    clamps = np.where(inputs.gates < 0, SIGMOID_MIN, SIGMOID_MAX).astype(dtype)
    just_beyond = np.nextafter(clamps, 2 * clamps)
    most = np.log2(np.finfo(dtype).max / -SIGMOID_MIN) - 0.1
    # Fourth powers put many factors just above 1, and some near the largest number.
    exponents = most * np.random.default_rng(case.seed).random(just_beyond.shape) ** 4
    beyond = inputs._replace(gates=(just_beyond * 2**exponents).astype(dtype))
    state = run_step(pool, beyond)
    assert_step(state, beyond)
    assert_same_bits(state, run_step(pool, inputs._replace(gates=just_beyond)), "beyond the clamps")


@SPECIAL_VALUES
@every_type
@every_step
@given(case=step_cases())
def test_nan_and_infinity_propagate(device: Device, step: Step, dtype: str, case: StepCase) -> None:
    inputs = case.inputs(step, dtype)
    rng = np.random.default_rng(case.seed)
    for array in inputs.arrays:
        if array is not None:
            count = 1 + array.size // 8
            array.put(rng.choice(array.size, count), rng.choice([np.nan, np.inf, -np.inf], count))
    assert_step(run_step(guarded_pool(device), inputs), inputs)


@ACCURACY
@every_type
@pytest.mark.parametrize(
    ("first", "later"),
    [(Step.LSTM_FIRST, Step.LSTM_NEXT), (Step.GRU_FIRST, Step.GRU_PART2)],
    ids=["lstm", "gru"],
)
@given(case=step_cases())
def test_first_step_equals_later_step_from_zero(
    device: Device, first: Step, later: Step, dtype: str, case: StepCase
) -> None:
    """Not bit for bit: a compiler may contract the two formulas differently."""
    pool, inputs = guarded_pool(device), case.inputs(first, dtype)
    from_zero = inputs._replace(step=later, previous=np.zeros((case.batch, case.width), dtype))
    results = named(run_step(pool, inputs)), named(run_step(pool, from_zero))
    for (name, actual), (_, other), bound in zip(*results, step_bounds(from_zero), strict=True):
        assert_within(actual, other, 2 * bound.error, f"{name} of a first step")


def _with_only_row(inputs: StepInputs, row: int) -> StepInputs:
    others = (np.arange(len(inputs.gates)) != row)[:, None]
    previous = None if inputs.previous is None else np.where(others, np.nan, inputs.previous)
    return inputs._replace(gates=np.where(others, np.nan, inputs.gates), previous=previous)


@SAME_OPERANDS
@every_type
@every_step
@given(case=step_cases(least_batch=2))
def test_batch_rows_are_independent(device: Device, step: Step, dtype: str, case: StepCase) -> None:
    pool, inputs, row = guarded_pool(device), case.inputs(step, dtype), case.seed % case.batch
    together, alone = run_step(pool, inputs), run_step(pool, _with_only_row(inputs, row))
    for (name, actual), (_, expected) in zip(named(alone), named(together), strict=True):
        assert_exact(actual[row], expected[row], f"{name} of row {row}, once the others are NaN")
