"""``gpuconform run``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gpuconform.cli.gate import ExpectDriverOption, PolicyOption
from gpuconform.cli.options import (
    CustomOption,
    DeviceOption,
    DisruptiveOption,
    KeywordOption,
    OnlyOption,
    RequireOption,
    RunnerOption,
    TimeoutOption,
    TrustOption,
    WorkloadOption,
    absolute,
    parse_seed,
    split_at_commas,
)
from gpuconform.report.model import ProfileName


def run(
    device: DeviceOption = None,
    require: RequireOption = None,
    profile: Annotated[
        ProfileName | None, Option(help="How deeply to test. Default: the baseline's, or standard.")
    ] = None,
    only: OnlyOption = None,
    keyword: KeywordOption = "",
    seed: Annotated[
        str | None, Option(metavar="N|random", help="Default: the baseline's, or a fixed one.")
    ] = None,
    timeout: TimeoutOption = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new or empty folder. Default: under reports/.")
    ] = None,
    runner: RunnerOption = None,
    expect_driver: ExpectDriverOption = None,
    disruptive: DisruptiveOption = False,
    workload: WorkloadOption = None,
    custom: CustomOption = None,
    policy: PolicyOption = None,
    baseline: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Gate against this run, and exit as the gate does. Repeatable."),
    ] = None,
    minutes: Annotated[
        float | None,
        Option(metavar="N", help="Hunt for compiler bugs this long, with fresh seeds."),
    ] = None,
    soak: Annotated[
        float | None, Option(metavar="MINUTES", help="Also keep each device under verified load.")
    ] = None,
    trust: TrustOption = False,
    fail_fast: Annotated[
        bool, Option("--fail-fast", help="End the run as soon as it is certain to fail.")
    ] = False,
) -> None:
    """Test every device, and write a run folder."""
    from gpuconform.cli.conduct import conduct
    from gpuconform.cli.options import with_paths_of, without_foreign_code
    from gpuconform.report.soak import require_minutes
    from gpuconform.report.store import load_run
    from gpuconform.runner.options import DEFAULT_SEED, RunOptions
    from gpuconform.verdict import load_policy

    baselines = [load_run(folder) for folder in baseline or ()]
    earlier = baselines[0].info if baselines else None
    options = RunOptions(
        devices=device or [],
        require=require or [],
        expect_driver=expect_driver,
        profile=profile or (earlier.profile if earlier else "standard"),
        areas=split_at_commas(only),
        keyword=keyword,
        seed=parse_seed(seed, earlier.seed if earlier else DEFAULT_SEED),
        timeout=timeout,
        out=str(out) if out else None,
        disruptive=disruptive,
        soak=require_minutes(soak),
        workload=str(workload.resolve()) if workload else None,
        custom=absolute(custom),
        minutes=minutes,
        fail_fast=fail_fast,
    )
    options.runner = options.runner if runner is None else runner
    if baselines:
        options = with_paths_of(baselines[0], options, trust)
        options = options if trust else without_foreign_code(baselines, options)
    raise typer.Exit(conduct([options.checked()], baselines, load_policy(policy)))
