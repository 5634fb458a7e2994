"""``gpuconform run``."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace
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
    StoreOption,
    TimeoutOption,
    TrustOption,
    WorkloadOption,
    absolute,
    parse_seed,
    split_at_commas,
)
from gpuconform.errors import InputError
from gpuconform.report.model import ProfileName

_MOST_MINUTES = 100_000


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
    store: StoreOption = None,
    gated: Annotated[
        bool | None,
        Option(
            "--gate/--no-gate",
            help="Insist on the store's baseline, or ignore it. Default: use it if there is one.",
            show_default=False,
        ),
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="MINUTES", help="Stop then, with a report that is no GO.")
    ] = None,
) -> None:
    """Test every device, write a run folder, and gate it against the accepted baseline."""
    from gpuconform.cli import accepted
    from gpuconform.cli.conduct import conduct
    from gpuconform.cli.options import with_paths_of, without_foreign_code
    from gpuconform.report.soak import require_minutes
    from gpuconform.report.store import load_run
    from gpuconform.runner.options import DEFAULT_SEED, RunOptions
    from gpuconform.store.choice import Wish
    from gpuconform.store.shelf import Store
    from gpuconform.verdict import load_policy

    if time_limit is not None and not 0 < time_limit <= _MOST_MINUTES:
        raise InputError(f"--time-limit takes minutes, above 0 and up to {_MOST_MINUTES:,}")
    baselines, rules = [load_run(folder) for folder in baseline or ()], load_policy(policy)
    options = RunOptions(
        devices=device or [],
        require=require or [],
        expect_driver=expect_driver,
        profile=profile or "standard",
        areas=split_at_commas(only),
        keyword=keyword,
        seed=parse_seed(seed, DEFAULT_SEED),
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
    keep = None
    if not baselines and (gated or (gated is None and minutes is None)):
        shelf, asked = Store(store), replace(options, custom=[], workload=None, soak=None).checked()
        wish = Wish(profile, None if seed is None else options.seed, asked.selection())
        if found := accepted.accepted_baseline(shelf, options.runner, wish, required=bool(gated)):
            baselines, keep = [found], partial(accepted.keep, shelf)
            rules = accepted.with_drift(rules, shelf, found)
            options = options if wish.is_narrowed else accepted.with_selection_of(found, options)
    if baselines:
        options.profile = profile or baselines[0].info.profile
        options.seed = baselines[0].info.seed if seed is None else options.seed
        options = with_paths_of(baselines[0], options, trust)
        options = options if trust else without_foreign_code(baselines, options)
    raise typer.Exit(conduct([options.checked()], baselines, rules, time_limit, keep))
