"""Random programs must compute what Python computes for them."""

from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import KernelDevice
from gpuconform.checks import STANDARD, clause, examples, made_of, needs, pick, sized, sub_case
from gpuconform_suite.integers.random_programs.generator import Recipe
from gpuconform_suite.integers.random_programs.verify import verify

pytestmark = [
    needs("int64"),
    clause("OpenCL C, Operators; C99, Statements and blocks", cuda="C++, Expressions; Statements"),
    made_of(lambda: Recipe(0, 12, 30, 3, rounds=True, calls=True).program().source()),
]

SEEDS = st.integers(0, 2**32 - 1)
STRAIGHT = st.builds(Recipe, SEEDS, st.integers(8, 16), st.integers(50, 80), st.just(0))
NESTED = st.builds(Recipe, SEEDS, st.integers(8, 16), st.integers(14, 24), st.integers(2, 3))
CROWDED = st.builds(Recipe, SEEDS, st.integers(96, 280), st.just(4), st.just(1), st.just(True))
CALLING = st.builds(Recipe, SEEDS, st.just(6), st.integers(6, 16), st.just(2), calls=st.just(True))


def check(device: KernelDevice, recipe: Recipe, optimise: bool = True) -> None:
    # An interpreter may not know the integers of odd sizes that an optimiser sometimes makes.
    optimise = sized(device, optimise, interpreter=False)
    program = recipe.program(() if optimise else (device.dialect.options.unoptimised,))
    inputs = recipe.inputs(sized(device, 32, interpreter=4), len(program.cells))
    name = f"program {recipe.seed}-{recipe.variables}-{recipe.statements}-{recipe.nesting}"
    sub_case(name, verify, device, program, inputs, shrink_seconds=pick(6, 15, 60))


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
    check(device, recipe)


@examples(smoke=1, standard=2, full=50)
@given(recipe=CROWDED)
def test_random_register_pressure(device: KernelDevice, recipe: Recipe) -> None:
    check(device, recipe)


@STANDARD
@examples(smoke=1, standard=2, full=50)
@given(recipe=NESTED)
def test_random_unoptimised(device: KernelDevice, recipe: Recipe) -> None:
    check(device, recipe, optimise=False)
