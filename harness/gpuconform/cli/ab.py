"""``gpuconform ab``."""

import re
import socket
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
    parse_seed,
    split_at_commas,
)
from gpuconform.errors import InputError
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
    from gpuconform.cli.conduct import conduct_both
    from gpuconform.report.selection import parse_requirement
    from gpuconform.runner.alternation import PAIRS
    from gpuconform.runner.job import DEFAULT_SEED
    from gpuconform.runner.request import Request
    from gpuconform.verdict import load_policy

    sides = _variables("--baseline-env", baseline_env), _variables("--candidate-env", candidate_env)
    request = Request(
        runner=socket.gethostname() if runner is None else runner,
        devices=device or [],
        requirements=[parse_requirement(text) for text in require or ()],
        expect_driver=expect_driver,
        profile=profile,
        areas=split_at_commas(only),
        keyword=keyword,
        seed=parse_seed(seed, DEFAULT_SEED),
        timeout=timeout,
        out=out,
        workload=workload,
        custom=custom or [],
    )
    raise typer.Exit(conduct_both(request, sides, pairs or PAIRS[profile], load_policy(policy)))


def _variables(flag: str, settings: list[str] | None) -> dict[str, str]:
    variables: dict[str, str] = {}
    for text in settings or ():
        name, equals, value = text.partition("=")
        if not (equals and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)):
            raise InputError(f"{flag} takes NAME=VALUE, not {text!r}")
        if name in variables:
            raise InputError(f"{flag} sets {name} twice")
        variables[name] = value
    return variables
