"""Generated PTX must compute what the PTX ISA says."""

from collections.abc import Iterator
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import Device
from gpuconform.checks import (
    backends,
    clause,
    examples,
    made_of,
    pick,
    sized,
    skip_for,
    sub_cases,
    suite_options,
)
from gpuconform.checks.helpers import Helpers
from gpuconform_suite.ptx.campaign import Campaign
from gpuconform_suite.ptx.generator import THEMES
from gpuconform_suite.ptx.judging import bench_of, input_cells
from gpuconform_suite.ptx.programs import sample


@pytest.fixture(scope="module")
def helpers(device: Device) -> Iterator[Helpers]:
    with Helpers(device) as pool:
        yield pool


@backends("cuda", "sass")
@clause("PTX ISA, Instruction Set")
@pytest.mark.parametrize(
    "theme",
    [pytest.param(theme, marks=made_of(partial(sample, theme), input_cells)) for theme in THEMES],
)
@examples(smoke=1, standard=1, full=1)
@given(seed=st.builds(lambda: suite_options().seed))
def test_generated(device: Device, helpers: Helpers, theme: str, seed: int) -> None:
    """The seed is an example, so that it is stored, and a gate sees when two runs differ in it."""
    bench = bench_of(device)
    if bench.architecture < THEMES[theme].architecture:
        skip_for(f"sm_{THEMES[theme].architecture}")
    campaign, ledger = Campaign(bench, theme, seed), sub_cases.current()
    if names := list(filter(None, [ledger.only] if ledger.only else ledger.repeated)):
        campaign.repeat(names)
    else:
        most = pick(50, 2000, 10_000)
        simulated = most if bench.is_interpreted else pick(20, 100, 500)
        campaign.run(sized(device, most, interpreter=simulated), helpers)
