"""Options that several commands take."""

import re
import secrets
import sys
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from typer import Option

from gpuconform.areas import reading
from gpuconform.errors import InputError
from gpuconform.report.store import Run
from gpuconform.report.text import listed, printable
from gpuconform.report.trust import is_own, require_trust
from gpuconform.runner.options import RunOptions

SAVED_BINARY = "stability.saved_binary_runs_or_is_refused"
_SELECTORS = "an id, or cuda, opencl, sass, host, gpu, cpu"


def _located(paths: list[Path] | None) -> list[Path]:
    if not paths:
        return []
    from gpuconform.custom.loading import located

    return [located(path) for path in paths]


DeviceOption = Annotated[
    list[str] | None, Option(metavar="SEL", help=f"Test only these: {_SELECTORS}. Repeatable.")
]
RequireOption = Annotated[
    list[str] | None,
    Option(metavar="SEL[=COUNT]", help="Fail without this many such devices. Repeatable."),
]
OnlyOption = Annotated[list[str] | None, Option(metavar="AREA,…", help="Run only these areas.")]
KeywordOption = Annotated[
    str, Option("-k", metavar="EXPR", help="Run only the checks that match, as in pytest.")
]
RunnerOption = Annotated[
    str | None,
    Option(metavar="NAME", help="This machine's lasting name. Default: its host name."),
]
TimeoutOption = Annotated[float | None, Option(metavar="SECONDS", help="For each check.")]
DisruptiveOption = Annotated[
    bool, Option("--disruptive", help="Also fault on purpose, and nearly fill memory.")
]
TrustOption = Annotated[
    bool, Option("--trust", help="Run the manifests and binaries of a run that was made elsewhere.")
]
GoodEnvOption = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=VALUE",
        help="Selects a good driver, on which each script must find nothing. Repeatable.",
    ),
]
StoreOption = Annotated[
    str | None,
    Option(
        metavar="DIR|URL",
        help="Where baselines are kept. Default: $GPUCONFORM_STORE, or your data directory.",
    ),
]
WorkloadOption = Annotated[
    Path | None, Option(metavar="FILE", help="A rocBLAS or cuBLAS log, or a CSV, of GEMMs.")
]
CustomOption = Annotated[
    list[Path] | None,
    Option(
        metavar="PATH",
        callback=_located,
        help="A manifest, pytest file or folder, or shipped:NAME. Repeatable.",
    ),
]


def absolute(paths: list[Path] | None) -> list[str]:
    return [str(path.resolve()) for path in paths or ()]


def split_at_commas(texts: list[str] | None) -> list[str]:
    """Return the names in a repeatable option whose values may each list several."""
    return [name.strip() for text in texts or () for name in text.split(",")]


def parse_seed(text: str | None, default: int) -> int:
    if text is None:
        return default
    if text == "random":
        return secrets.randbits(32)
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) < 2**63):
        raise InputError(f"--seed takes random, or a whole number below 2^63, not {text!r}")
    return int(text)


def parse_variables(flag: str, settings: list[str] | None) -> dict[str, str]:
    variables: dict[str, str] = {}
    for text in settings or ():
        name, equals, value = text.partition("=")
        if not (equals and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)):
            raise InputError(f"{flag} takes NAME=VALUE, not {text!r}")
        if name in variables:
            raise InputError(f"{flag} sets {name} twice")
        variables[name] = value
    return variables


def with_paths_of(baseline: Run, options: RunOptions, trusted: bool) -> RunOptions:
    """Fill in the options that were not given, where their areas are selected."""
    given, areas = baseline.info.given, set(options.selected_areas)
    custom, workload, notes = options.custom, options.workload, list(options.notes)
    if not custom and areas.intersection(reading("custom")):
        custom = absolute(taken_over(baseline, given.custom, "--custom", trusted, notes))
    if not workload and given.workload and areas.intersection(reading("workload")):
        found = taken_over(baseline, [given.workload], "--workload", trusted, notes)
        workload = next(iter(absolute(found)), None)
    return replace(options, custom=custom, workload=workload, notes=notes)


def without_foreign_code(baselines: list[Run], options: RunOptions) -> RunOptions:
    """Keep the driver from loading the binaries that someone else's run has saved."""
    foreign = [run for run in baselines if not is_own(run) and _has_binaries(run)]
    if not foreign:
        return options
    note = (
        f"The binaries saved in {listed([str(run.folder) for run in foreign])} are not loaded: "
        "that run was not made by you on this machine. Give --trust to run them."
    )
    print(printable(note), file=sys.stderr, flush=True)
    folders = [str(run.folder.resolve()) for run in foreign]
    return replace(options, untrusted=folders, notes=[*options.notes, note])


def _has_binaries(run: Run) -> bool:
    return any(r.artifacts for each in run.devices for r in each.checks if r.id == SAVED_BINARY)


def taken_over(
    run: Run, stored: list[str], option: str, trusted: bool, notes: list[str]
) -> list[Path]:
    """Return the paths that exist, and say what became of each, now and in ``notes``."""
    paths = [_moved_with_the_package(Path(path)) for path in stored]
    if present := [str(path) for path in paths if path.exists()]:
        require_trust(run, f"its {option} {', '.join(present)}", trusted)
    for path in paths:
        notes.append(
            f"Took over {option} {path} from the earlier run."
            if path.exists()
            else f"The earlier run had {option} {path}, which is not here: give {option} again."
        )
        print(printable(notes[-1]), file=sys.stderr, flush=True)
    return [path for path in paths if path.exists()]


def _moved_with_the_package(path: Path) -> Path:
    from gpuconform_fixtures import ROOT

    is_shipped = path.parts[-3:-1] == (ROOT.name, "commands")
    return ROOT / "commands" / path.name if is_shipped else path
