"""Gate real runs of one driver against each other, and slowed runs against them."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import permutations, product
from pathlib import Path

from gpuconform.errors import InputError
from gpuconform.report.store import Run, load_run
from gpuconform.report.verdict import Code, Decision, Effect, GateVerdict
from gpuconform.verdict import Policy, gate


def load_runs(folder: Path) -> list[Run]:
    runs = [load_run(path) for path in sorted(folder.glob("**/run.json"))]
    if not runs:
        raise InputError(f"there is no run under {folder}")
    return runs


def gate_each(pairs: Iterable[tuple[Run, Run]]) -> list[GateVerdict]:
    return [gate([baseline], candidate, Policy()) for baseline, candidate in pairs]


def names_a_slowdown(verdict: GateVerdict, pattern: str) -> bool:
    return any(
        (reason.code, reason.effect) == (Code.SLOWER, Effect.NO_GO)
        and fnmatchcase(reason.subject or "", pattern)
        for reason in verdict.reasons
    )


def print_row(label: str, verdicts: list[GateVerdict], named: object) -> None:
    counts = Counter(verdict.decision for verdict in verdicts)
    cells = (label, len(verdicts), *(counts[decision] for decision in Decision), named)
    print("|", " | ".join(map(str, cells)), "|")


def print_causes(verdicts: list[GateVerdict]) -> None:
    causes = Counter(
        (reason.effect, reason.code, reason.subject or "")
        for verdict in verdicts
        for reason in verdict.reasons
        if reason.effect in (Effect.NO_GO, Effect.INCONCLUSIVE)
    )
    for cause, count in causes.most_common():
        print(f"between identical runs, {count} times:", *cause, file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help="a folder of runs of one driver")
    parser.add_argument(
        "--slowed",
        nargs=2,
        action="append",
        default=[],
        metavar=("FOLDER", "PATTERN"),
        help="a folder of slowed runs, and a glob for the benchmarks that a NO-GO should name",
    )
    options = parser.parse_args()
    try:
        runs = load_runs(options.runs)
        slowed = [(Path(name), load_runs(Path(name)), glob) for name, glob in options.slowed]
    except InputError as error:
        parser.error(str(error))
    print("| Candidates | Gates |", " | ".join(Decision), "| Right benchmark named |")
    print("|---" * 6 + "|")
    identical = gate_each(permutations(runs, 2))
    print_row("the same driver", identical, "–")
    for folder, candidates, pattern in slowed:
        verdicts = gate_each(product(runs, candidates))
        print_row(
            f"{folder.name}: `{pattern}`",
            verdicts,
            sum(names_a_slowdown(v, pattern) for v in verdicts),
        )
    print_causes(identical)


if __name__ == "__main__":
    main()
