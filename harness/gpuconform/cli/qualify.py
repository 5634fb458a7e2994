"""``gpuconform qualify``."""

import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gpuconform.cli.gate import PolicyOption
from gpuconform.cli.options import OnlyOption, split_at_commas
from gpuconform.errors import InputError
from gpuconform.report.folders import require_outside_runs

_SUFFIX = ".tar.gz"


def qualify(
    device: Annotated[
        list[str] | None, Option(metavar="SEL", help="Test only these, as in run. Repeatable.")
    ] = None,
    minutes: Annotated[
        float | None, Option(metavar="N", help="End within this time, at the depth that fits.")
    ] = None,
    only: OnlyOption = None,
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help=f"A new {_SUFFIX} file, or its folder. Default: reports/."),
    ] = None,
    policy: PolicyOption = None,
) -> None:
    """Run the suite twice, and say whether this machine's verdicts can be trusted."""
    from datetime import UTC, datetime
    from tempfile import TemporaryDirectory

    from rich.console import Console
    from rich.text import Text

    from gpuconform.cli.qualification_archive import write_archive
    from gpuconform.cli.terminal import stop_on_signals
    from gpuconform.cli.twice import Twice
    from gpuconform.report.text import printable
    from gpuconform.runner.options import RunOptions
    from gpuconform.verdict import load_policy
    from gpuconform.views.formats.terminal import print_verdict

    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"--minutes must be a positive number, not {minutes}")
    areas = split_at_commas(only)
    options = RunOptions(devices=device or [], areas=areas).checked()
    rules = load_policy(policy)
    archive = _archive_path(out, f"qualify-{datetime.now(UTC):%Y%m%d-%H%M%S}{_SUFFIX}")
    with TemporaryDirectory(prefix="gpuconform-") as scratch:
        twice = Twice(options, policy, Path(scratch), stop_on_signals())
        twice.run(minutes)
        verdict, document = write_archive(archive, twice, rules, Path(scratch))
    console = Console()
    print_verdict(console, document)
    if twice.pairs:
        console.print(Text(printable(f"Archive: {archive}")), soft_wrap=True)
    raise typer.Exit(verdict.decision.exit_status)


def _archive_path(out: Path | None, default_name: str) -> Path:
    """Find out now, not after the runs, that the archive cannot be written."""
    path = out if out and out.name.endswith(_SUFFIX) else (out or Path("reports")) / default_name
    require_outside_runs(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
        path.unlink()
    except OSError as error:
        raise InputError(f"cannot write the archive {path}: {error.strerror}") from None
    return path
