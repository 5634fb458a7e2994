"""Finding the accepted baseline of a run that was given none."""

import sys
from collections.abc import Collection

from msgspec.structs import replace

from gpuconform.errors import GpuconformError, InputError
from gpuconform.report.identity import serials_of
from gpuconform.report.store import Run
from gpuconform.report.text import one_line
from gpuconform.report.verdict import Decision
from gpuconform.runner.discovery.devices import discover
from gpuconform.runner.options import RunOptions
from gpuconform.store.choice import Wish, choose
from gpuconform.store.shelf import Store
from gpuconform.store.trends import NIGHTS_OF_DRIFT, with_measured_drift
from gpuconform.verdict import Policy


def accepted_baseline(store: Store, runner: str, wish: Wish, required: bool) -> Run | None:
    """Return the baseline that fits, and say which it is, or why there is none."""
    known = store.baselines(runner)
    if found := choose(known, wish, _own_serials):
        accepted = found.accepted
        _say(
            f"Gating against {found.info.run_id}, the baseline of {runner} "
            f"that {accepted.by} accepted on {accepted.at[:10]}."
        )
        return store.load(found)
    which = " of this profile, seed and selection" if known else ""
    lack = f"{runner} has no baseline{which} in {store.location}"
    if required:
        raise GpuconformError(f"INCONCLUSIVE: {lack}")
    _say(f"Not gated: {lack}. `gpuconform accept RUN` makes one.")
    return None


def with_selection_of(baseline: Run, options: RunOptions) -> RunOptions:
    """Select what the baseline did, for a run that selects nothing itself."""
    chosen = baseline.info.selection
    flags = [f"--device {selector}" for selector in chosen.devices]
    flags += [f"--only {','.join(chosen.areas)}"] * bool(chosen.areas)
    flags += [f"-k {chosen.keyword!r}"] * bool(chosen.keyword)
    if not flags:
        return options
    _say(note := f"Took over {' '.join(flags)} from the baseline.")
    notes = [*options.notes, note]
    return replace(
        options, devices=chosen.devices, areas=chosen.areas, keyword=chosen.keyword, notes=notes
    )


def with_drift(policy: Policy, store: Store, baseline: Run) -> Policy:
    nights = store.entries(baseline.info.runner, NIGHTS_OF_DRIFT)
    return replace(policy, speed=with_measured_drift(policy.speed, baseline, nights))


def keep(store: Store, run: Run) -> None:
    """A store that cannot be written changes no verdict. A NO-GO stands in an unfinished run."""
    try:
        if run.complete or (run.info.verdict and run.info.verdict.decision == Decision.NO_GO):
            store.record(run)
    except GpuconformError as error:
        _say(f"The run is not in the history: {error}")


def require_measured_once(store: Store, run: Run) -> None:
    if other := store.remeasured_as(run):
        raise InputError(
            f"{run.folder} was already measured again, as run {one_line(other)}, "
            "whose verdict stands: make a new run"
        )


def spend_remeasurement(store: Store, first: Run, both: Run) -> None:
    try:
        store.note_remeasurement(first, both)
    except GpuconformError as error:
        require_measured_once(store, first)
        _say(f"The store cannot keep {first.folder} from being measured again: {error}")


def _own_serials() -> Collection[str]:
    return serials_of([found.info for found in discover().devices])


def _say(text: str) -> None:
    print(one_line(text), file=sys.stderr, flush=True)
