"""Random programs must compute what Python computes for them."""

from dataclasses import replace
from functools import partial

from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import KernelDevice
from gpuconform.checks import (
    STANDARD,
    NonconformanceError,
    clause,
    examples,
    made_of,
    needs,
    pick,
    sized,
    sub_case,
    sub_cases,
)
from gpuconform_suite.integers.recipe import Recipe
from gpuconform_suite.shared.random_programs.frame import Limits
from gpuconform_suite.shared.random_programs.generator import Plan
from gpuconform_suite.shared.random_programs.verify import (
    diagnosed,
    failure_of,
    fault_in,
    known_causes,
    limits_of,
    shrunk,
)

pytestmark = [
    needs("int64"),
    clause("OpenCL C, Operators; C99, Statements and blocks", cuda="C++, Expressions; Statements"),
    made_of(
        lambda: Recipe(0, 12, 30, 3, rounds=True, calls=True).plan().program(Limits()).source()
    ),
]

SEEDS = st.integers(0, 2**32 - 1)
STRAIGHT = st.builds(Recipe, SEEDS, st.integers(8, 16), st.integers(50, 80), st.just(0))
NESTED = st.builds(Recipe, SEEDS, st.integers(8, 16), st.integers(14, 24), st.integers(2, 3))
CROWDED = st.builds(Recipe, SEEDS, st.integers(96, 280), st.just(4), st.just(1), st.just(True))
CALLING = st.builds(Recipe, SEEDS, st.just(6), st.integers(6, 16), st.just(2), calls=st.just(True))


def verify(device: KernelDevice, plan: Plan) -> None:
    attempt = partial(fault_in, device)
    limits = limits_of(device)
    limits = replace(limits, items=min(limits.items, sized(device, 32, interpreter=4)))
    if failure := failure_of(plan, limits, lambda limits: attempt(plan.program(limits))):
        if isinstance(failure.fault, NonconformanceError):
            failure = diagnosed(failure, known_causes(), attempt)
            failure.fault.signature.cause = failure.cause  # type: ignore[union-attr]
        is_replayed = sub_cases.current().only is not None
        if (is_replayed or not failure.cause) and not getattr(failure.fault, "sticky", False):
            failure = shrunk(failure, attempt, builds=1000, seconds=pick(6, 15, 60))
        failure.fault.args = (failure.description(),)
        raise failure.fault


def check(device: KernelDevice, recipe: Recipe, optimise: bool = True, calls: bool = False) -> None:
    """Only one check has struct calls, so that a fault in those masks no other."""
    name = f"program {recipe.seed}-{recipe.variables}-{recipe.statements}-{recipe.nesting}"
    sub_case(name, verify, device, recipe._replace(calls=calls).plan(optimise))


@STANDARD
@examples(smoke=1, standard=3, full=150)
@given(recipe=STRAIGHT)
def test_random_expressions(device: KernelDevice, recipe: Recipe) -> None:
    check(device, recipe)


@examples(smoke=1, standard=5, full=300)
@given(recipe=NESTED)
def test_random_control_flow(device: KernelDevice, recipe: Recipe) -> None:
    check(device, recipe)


@examples(smoke=1, standard=2, full=100)
@given(recipe=CALLING)
def test_random_struct_calls(device: KernelDevice, recipe: Recipe) -> None:
    check(device, recipe, calls=True)


@examples(smoke=1, standard=2, full=50)
@given(recipe=CROWDED)
def test_random_register_pressure(device: KernelDevice, recipe: Recipe) -> None:
    check(device, recipe)


@STANDARD
@examples(smoke=1, standard=2, full=50)
@given(recipe=NESTED)
def test_random_unoptimised(device: KernelDevice, recipe: Recipe) -> None:
    check(device, recipe, optimise=False)
