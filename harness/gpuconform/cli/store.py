"""``gpuconform accept``, ``history`` and ``prune``: the commands of the store."""

import getpass
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gpuconform.cli.gate import PolicyOption
from gpuconform.cli.options import StoreOption
from gpuconform.errors import InputError
from gpuconform.report.text import counted, listed, one_line, printable


def accept(
    run: Annotated[Path, Argument(help="The run folder.")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why. A run that is no GO needs one.")] = "",
    by: Annotated[
        str | None, Option(metavar="NAME", help="Who accepts it. Default: your login name.")
    ] = None,
    policy: PolicyOption = None,
    store: StoreOption = None,
) -> None:
    """Make a run the baseline of its machine, against which later runs are gated."""
    from gpuconform.report.identity import serials_of
    from gpuconform.report.store import load_run
    from gpuconform.runner.options import RunOptions
    from gpuconform.store.accepting import acceptance_of, shortcomings
    from gpuconform.store.choice import predecessor
    from gpuconform.store.shelf import Store
    from gpuconform.verdict import load_policy
    from gpuconform.verdict.baselines import devices_of

    new, shelf, rules = load_run(run), Store(store), load_policy(policy)
    runner = new.info.runner
    old = predecessor(shelf.baselines(runner), new.info, serials_of(devices_of(new)))
    if old and old.info.run_id == new.info.run_id:
        print(printable(f"{run} is the baseline of {runner} already."))
        return
    before = shelf.load(old) if old else None
    acceptance = acceptance_of(new, before, by or _login_name(), reason.strip(), rules)
    place = shelf.accept(new, acceptance)
    lines = [f"Accepted: {run} is the baseline of {runner}, and later runs are gated against it."]
    if subjects := [*dict.fromkeys(f.subject or f.message for f in acceptance.faults)]:
        lines.append(f"With {counted(len(subjects), 'accepted fault')}: {listed(subjects)}")
    lines += [
        f"No gate against it can be GO, so repeat the run before the upgrade: {each}"
        for each in shortcomings(new, rules)
    ]
    if runner != RunOptions().runner:
        lines.append(f"That is not this host's name, so give them --runner {shlex.quote(runner)}")
    print("\n".join(map(one_line, [*lines, f"Stored in {place}"])))


def history(
    runners: Annotated[
        list[str] | None, Argument(metavar="[RUNNER]...", help="Default: every machine.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write a .html, .md or .json file instead.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the history as JSON.")] = False,
    store: StoreOption = None,
) -> None:
    """Show each machine's baseline, drivers, flaky checks and benchmarks by date."""
    from gpuconform.report.folders import without_cycle_collection
    from gpuconform.report.history import History
    from gpuconform.store.shelf import Store
    from gpuconform.store.trends import history_of
    from gpuconform.views.publish import publish_history

    shelf = Store(store)
    known = shelf.runners()
    if not known:
        raise InputError(f"the store {shelf.location} is empty: begin with `gpuconform accept RUN`")
    if unknown := [name for name in runners or () if name not in known]:
        raise InputError(f"the store has no machine {unknown[0]!r}, but {listed(known)}")
    with without_cycle_collection():
        machines = [history_of(shelf, name) for name in runners or known]
        publish_history(History(store=shelf.location, machines=machines), out, as_json)


def prune(
    older_than: Annotated[
        int, Option(metavar="DAYS", min=1, max=36500, help="Remove the runs that are older.")
    ],
    dry_run: Annotated[bool, Option("--dry-run", help="Only list them.")] = False,
    store: StoreOption = None,
) -> None:
    """Remove old runs from the store. Every baseline, and the history, stays."""
    from gpuconform.store.shelf import Store

    shelf, moment = Store(store), datetime.now(UTC) - timedelta(days=older_than)
    paths = [path for runner in shelf.runners() for path in shelf.runs_before(runner, moment)]
    for path in paths:
        if dry_run:
            typer.echo(printable(path))
        else:
            shelf.remove(path)
    done = "Would remove" if dry_run else "Removed"
    print(printable(f"{done} {counted(len(paths), 'run')} from {shelf.location}"))


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise InputError("this user has no login name: say who accepts it with --by") from None
