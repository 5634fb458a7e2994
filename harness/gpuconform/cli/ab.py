"""``gpuconform ab``."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gpuconform.cli.gate import ExpectDriverOption, PolicyOption
from gpuconform.cli.options import (
    CustomOption,
    DeviceOption,
    KeywordOption,
    OnlyOption,
    RequireOption,
    RunnerOption,
    TimeoutOption,
    WorkloadOption,
    absolute,
    parse_seed,
    parse_variables,
    split_at_commas,
)
from gpuconform.report.model import ProfileName

_LEAST_PAIRS, _MOST_PAIRS = 4, 1000


def ab(
    baseline_env: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="A variable that selects the old driver. Repeatable."),
    ] = None,
    candidate_env: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="A variable that selects the new driver. Repeatable."),
    ] = None,
    device: DeviceOption = None,
    require: RequireOption = None,
    profile: Annotated[ProfileName, Option(help="How deeply to test.")] = "standard",
    only: OnlyOption = None,
    keyword: KeywordOption = "",
    seed: Annotated[str | None, Option(metavar="N|random", help="Default: a fixed one.")] = None,
    pairs: Annotated[
        int | None,
        Option(
            metavar="N",
            min=_LEAST_PAIRS,
            max=_MOST_PAIRS,
            help="Pairs of processes for each judged benchmark. Default: 24, or 48 in full.",
        ),
    ] = None,
    timeout: TimeoutOption = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Gets baseline/ and candidate/. Default: under reports/."),
    ] = None,
    runner: RunnerOption = None,
    expect_driver: ExpectDriverOption = None,
    workload: WorkloadOption = None,
    custom: CustomOption = None,
    policy: PolicyOption = None,
) -> None:
    """Test two installed drivers in turns, and gate the new one on pairs of processes."""
    from msgspec.structs import replace

    from gpuconform.cli.conduct import SIDES, conduct
    from gpuconform.runner.options import DEFAULT_SEED, RunOptions
    from gpuconform.runner.run import require_unused
    from gpuconform.runner.schedule.loop import PAIRS
    from gpuconform.verdict import load_policy

    sides = (
        parse_variables("--baseline-env", baseline_env),
        parse_variables("--candidate-env", candidate_env),
    )
    options = RunOptions(
        devices=device or [],
        require=require or [],
        expect_driver=expect_driver,
        profile=profile,
        areas=split_at_commas(only),
        keyword=keyword,
        seed=parse_seed(seed, DEFAULT_SEED),
        timeout=timeout,
        workload=str(workload.resolve()) if workload else None,
        custom=absolute(custom),
        pairs=pairs or PAIRS[profile],
    )
    options.runner = options.runner if runner is None else runner
    folder = out or Path("reports", f"{datetime.now(UTC):%Y%m%d-%H%M%S}-ab")
    require_unused(folder)
    before, after = (
        replace(options, out=str(folder / name), variables=variables).checked()
        for name, variables in zip(SIDES, sides, strict=True)
    )
    raise typer.Exit(conduct([replace(before, expect_driver=None), after], [], load_policy(policy)))
