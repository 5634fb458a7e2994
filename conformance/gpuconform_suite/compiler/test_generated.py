"""Generated work-group programs must compute what the interpreter computes for them."""

import itertools
import secrets
import time
from collections.abc import Callable, Iterator
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import KernelDevice
from gpuconform.checks import (
    STANDARD,
    clause,
    examples,
    made_of,
    needs,
    pick,
    reaches,
    sized,
    sub_cases,
    suite_options,
)
from gpuconform_suite.compiler.campaign import Campaign, Effort
from gpuconform_suite.compiler.pool import Pool
from gpuconform_suite.compiler.themes import CHAINS, THEMES, Draw, samples
from gpuconform_suite.shared.random_programs.verify import limits_of

SEED = st.builds(lambda: secrets.randbits(32) if suite_options().minutes else suite_options().seed)
"""As an example, the seed is stored, and a gate sees when two runs had other programs."""


@pytest.fixture(scope="module")
def campaign(device: KernelDevice, pool: Pool) -> Callable[[Effort], Campaign]:
    return partial(Campaign, device, pool, [])


def hunted(theme: str, seed: int, seconds: float) -> Iterator[Draw]:
    deadline = time.monotonic() + seconds
    numbers = itertools.takewhile(lambda n: not n or time.monotonic() < deadline, itertools.count())
    return (Draw(theme, seed, number) for number in numbers)


@needs("int64")
@clause(
    "OpenCL C, Operators; Synchronization Functions; Address Space Qualifiers",
    cuda="CUDA Programming Guide, C++ Language Extensions",
)
@pytest.mark.parametrize(
    "theme",
    [
        pytest.param(
            theme, marks=[made_of(partial(samples, theme, 3)), *[STANDARD] * (theme in CHAINS)]
        )
        for theme in (*THEMES, *CHAINS)
    ],
)
@examples(smoke=1, standard=1, full=1)
@given(seed=SEED)
def test_generated(
    request: pytest.FixtureRequest,
    device: KernelDevice,
    campaign: Callable[[Effort], Campaign],
    theme: str,
    seed: int,
) -> None:
    ledger, minutes = sub_cases.current(), suite_options().minutes
    if ledger.only:
        campaign(Effort(1, 200, 40, hangs=True)).run([Draw.named(theme, ledger.only)])
    elif names := list(filter(None, ledger.repeated)):
        campaign(Effort(0)).run(Draw.named(theme, name) for name in names)
    elif minutes:
        checks = sum(
            getattr(item, "module", None) is request.module for item in request.session.items
        )
        seconds = 60 * minutes / checks
        effort = Effort(4 + int(seconds // 30), 150, min(seconds / 2, 40), known=0)
        campaign(effort).run(hunted(theme, seed, seconds))
    else:
        count = sized(device, pick(4, 100, 1000), small_gpu=pick(2, 20, 200))
        if theme == "exact_floats" and "half" in limits_of(device).floats and reaches("standard"):
            count *= 3  # Few programs use half, so a driver's own tests cover it least.
        effort = pick(
            Effort(1, 6, 2, known=0),
            Effort(1, 40, 20, known=0),
            Effort(8, 200, 120, hangs=True, known=4),
        )
        themes = pick(list(THEMES), [theme], [theme])
        company = [Draw(each, seed, number) for each in themes for number in range(count)]
        campaign(effort).run((draw for draw in company if draw.theme == theme), company)
