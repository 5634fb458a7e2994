"""``gpuconform remeasure``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gpuconform.cli.gate import PolicyOption
from gpuconform.cli.options import StoreOption, TrustOption, with_paths_of
from gpuconform.errors import GpuconformError, InputError


def remeasure(
    run: Annotated[Path, Argument(help="The run whose speed is in doubt.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, for the run with both.")],
    baseline: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Default: the accepted one that the run was gated against."),
    ] = None,
    policy: PolicyOption = None,
    store: StoreOption = None,
    trust: TrustOption = False,
) -> None:
    """Measure a run's doubtful benchmarks again, without the rest, and gate it anew."""
    import tempfile
    from shutil import copyfile, copytree

    from msgspec.structs import replace
    from rich.console import Console

    from gpuconform import verdict
    from gpuconform.cli import accepted
    from gpuconform.cli.conduct import conclude, make_runs
    from gpuconform.report.model import Note
    from gpuconform.report.store import WORKLOAD, Run, load_run, save_device
    from gpuconform.report.trust import is_own, seal_for
    from gpuconform.runner.options import RunOptions
    from gpuconform.runner.run import require_unused
    from gpuconform.store.shelf import Store
    from gpuconform.verdict.doubts import doubtful, with_second_measurement

    first, rules, shelf = load_run(run), verdict.load_policy(policy), Store(store)
    info, baselines = first.info, list(map(load_run, baseline or ()))
    require_unused(out)
    if info.remeasures or any(b.turns for each in first.devices for b in each.benchmarks):
        raise InputError(f"{run} is from `remeasure` or `ab`, and takes no more: make a new run")
    accepted.require_measured_once(shelf, first)
    if not baselines:
        ids = info.verdict.baselines if info.verdict else []
        found = [each for each in shelf.baselines(info.runner) if each.info.run_id in ids]
        if not found:
            raise InputError(f"the store has no baseline that {run} was gated against: name one")
        baselines = [shelf.load(found[-1])]
        rules = accepted.with_drift(rules, shelf, baselines[0])
    wanted = doubtful(first, verdict.gate(baselines, first, rules), rules.speed)
    if not wanted:
        raise InputError(f"no benchmark of {run} is in doubt")
    names = sorted({name for own in wanted.values() for name in own})
    with tempfile.TemporaryDirectory(prefix="gpuconform-") as scratch:
        options = RunOptions(
            runner=info.runner,
            devices=list(wanted),
            profile=info.profile,
            seed=info.seed,
            areas=sorted({name.partition(".")[0] for name in names}),
            keyword=" or ".join(name.partition(".")[2].split()[0] for name in names),
            timeout=info.given.timeout,
            out=scratch,
        )
        (again,) = make_runs([with_paths_of(first, options, trust).checked()], [], verdict.Policy())
        if not again.complete:
            raise GpuconformError(f"the measurement did not finish: {again.info.interruption}")
    reports = with_second_measurement(first, again, wanted, rules.speed)
    note = Note(message=f"Measured again at {again.info.started}: {', '.join(names)}")
    both = replace(info, run_id=again.info.run_id, remeasures=info.run_id, accepted=None)
    merged = Run(out, replace(both, notes=[*info.notes, note]), reports)
    for report in reports:
        report.run_id = both.run_id
        save_device(out, report)
    if (first.folder / "artifacts").is_dir():
        copytree(first.folder / "artifacts", out / "artifacts")
    if (first.folder / WORKLOAD).exists():
        copyfile(first.folder / WORKLOAD, out / WORKLOAD)
    merged.info.seal = seal_for(merged) if is_own(first) else "none"
    accepted.spend_remeasurement(shelf, first, merged)
    status = conclude(merged, baselines, rules, Console())
    if not baseline:
        accepted.keep(shelf, merged)
    raise typer.Exit(status)
