"""``gpuconform run``."""

import socket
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
    WorkloadOption,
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
) -> None:
    """Test every device, and write a run folder."""
    from gpuconform.cli.conduct import conduct
    from gpuconform.cli.taking_over import with_paths_of
    from gpuconform.report.selection import parse_requirement
    from gpuconform.report.soak import require_minutes
    from gpuconform.report.store import load_run
    from gpuconform.runner.job import DEFAULT_SEED
    from gpuconform.runner.request import Request
    from gpuconform.verdict import load_policy

    baselines = [load_run(folder) for folder in baseline or ()]
    earlier = baselines[0].info if baselines else None
    request = Request(
        runner=socket.gethostname() if runner is None else runner,
        devices=device or [],
        requirements=[parse_requirement(text) for text in require or ()],
        expect_driver=expect_driver,
        profile=profile or (earlier.profile if earlier else "standard"),
        areas=split_at_commas(only),
        keyword=keyword,
        seed=parse_seed(seed, earlier.seed if earlier else DEFAULT_SEED),
        timeout=timeout,
        out=out,
        disruptive=disruptive,
        soak=require_minutes(soak),
        workload=workload,
        custom=custom or [],
        minutes=minutes,
    )
    if baselines:
        request = with_paths_of(baselines[0], request)
    raise typer.Exit(conduct(request, baselines, load_policy(policy).expecting(expect_driver)))
