"""What the RNN checks range over."""

from itertools import product
from typing import Any

import pytest
from hypothesis import strategies as st

from gpuconform.backends import Device, KernelDevice
from gpuconform.checks import STANDARD, from_device, needs, pick, sized
from gpuconform.rnn import Activation, Step
from gpuconform_suite.shared.rnn.cases import Recipe, SequenceCase, StepCase

DTYPES = ["float32", pytest.param("float64", marks=[needs("fp64"), STANDARD])]
STEPS = [pytest.param(step, id=step.value) for step in Step]

_NAMES = [activation.value for activation in Activation]
EVERY_RECIPE = [Recipe(*fields) for fields in product(_NAMES, _NAMES, _NAMES, (False, True))]
# The usual cell first. Together these put every activation in every position.
COVERING_RECIPES = [
    Recipe(),
    Recipe("relu", "sigmoid", "identity", peephole=True),
    Recipe("tanh", "identity", "relu"),
    Recipe("identity", "relu", "sigmoid", peephole=True),
    Recipe(peephole=True),
]
SEEDS = st.integers(0, 2**32 - 1)
# Around the sizes of vectors, of runs of vectors and of work-groups.
EDGE_WIDTHS = (1, 7, 8, 9, 31, 32, 33, 63, 64, 65, 255, 256, 257, 500)


def affordable_recipes(device: Device) -> list[Recipe]:
    """The host compiles each recipe, so only the full profile takes it through them all."""
    on_the_host = pick(COVERING_RECIPES[:2], COVERING_RECIPES, EVERY_RECIPE)
    return EVERY_RECIPE if isinstance(device, KernelDevice) else on_the_host


def step_cases(
    recipes: list[Recipe] | None = None, least_batch: int = 1
) -> st.SearchStrategy[StepCase]:
    def suited_to(device: Any) -> st.SearchStrategy[StepCase]:
        widest, largest_batch = sized(device, (1100, 17), interpreter=(65, 3))
        edges = [width for width in EDGE_WIDTHS if width <= widest]
        return st.builds(
            StepCase,
            width=st.integers(1, widest) | st.sampled_from(edges),
            batch=st.integers(least_batch, largest_batch),
            recipe=st.sampled_from(recipes or affordable_recipes(device)),
            spread=st.sampled_from((3.0, 0.01, 30.0)),
            seed=SEEDS,
        )

    return from_device(suited_to)


def sequence_cases(least_batch: int) -> st.SearchStrategy[SequenceCase]:
    def suited_to(device: Any) -> st.SearchStrategy[SequenceCase]:
        widest, largest_batch, longest = sized(device, (140, 15, 12), interpreter=(9, 3, 2))
        return st.builds(
            SequenceCase,
            width=st.integers(1, widest),
            features=st.integers(1, widest),
            batch=st.integers(least_batch, largest_batch),
            steps=st.integers(1, longest),
            from_rest=st.booleans(),
            seed=SEEDS,
        )

    return from_device(suited_to)
