"""The part of docs/reference/coverage.md that the table decides.

`python -m opencl_coverage.page` writes it.
"""

import re
import tomllib
from fnmatch import filter as matching
from pathlib import Path

from gpuconform.areas import SUITE_ROOT
from gpuconform.backends.opencl.table import FUNCTIONS, UNPROVOKED, UNTRIED, VALUES
from gpuconform_suite.shared.opencl_table.cases import (
    cases_without_a_feature,
    constants_in,
    invalid_cases,
    queries_of,
    valid_cases,
)

PAGE = Path(__file__).parents[3] / "docs/reference/coverage.md"
OTHER_VALUES = tomllib.loads(Path(__file__).with_name("values.toml").read_text())
_SECTION = re.compile(r"(?<=## Values and errors\n).*?(?=\n## )", re.DOTALL)


def values_by_reason(section):
    return {
        reason: [name for pattern in patterns.split() for name in matching(VALUES, pattern)]
        for reason, patterns in OTHER_VALUES[section].items()
    }


def checked_values():
    found = {name for names in values_by_reason("elsewhere").values() for name in names}
    for name, function in FUNCTIONS.items():
        found.update(queries_of(function) if function.answers else ())
        for case in valid_cases(name):
            found.update(f"COMMAND_{each}" for each in function.command.split())
            texts = function.takes, function.tells, *case.changes, *case.changes.values()
            found.update(constants_in(" ".join(texts)))
    for path in SUITE_ROOT.rglob("*.py"):
        found.update(re.findall(r"\bcl\.(\w+)", path.read_text()))
    return found & VALUES.keys()


def provoked_errors():
    """Where a case allows two statuses, it counts for the first."""
    pairs = {(name, case.statuses[0]) for name in FUNCTIONS for case in invalid_cases(name)}
    pairs |= {(case.function, case.statuses[0]) for case in cases_without_a_feature()}
    return pairs | {(name, status) for name, each in FUNCTIONS.items() for status in each.elsewhere}


def functions_without(status):
    return [name for name, each in FUNCTIONS.items() if status in each.unprovoked]


def counts():
    """Return how many values, and then errors, are checked, are untried and cannot be provoked."""
    values = [sum(map(len, values_by_reason(each).values())) for each in ("untried", "unprovoked")]
    errors = [sum(len(functions_without(s)) for s in each) for each in (UNTRIED, UNPROVOKED)]
    return (len(checked_values()), *values), (len(provoked_errors()), *errors)


def section():
    lines = [
        "",
        "| Of | Checked | Not tried | Share | Cannot be provoked |",
        "|---|---|---|---|---|",
    ]
    titles = "Enumerated values and flags", "Pairs of a function and an error"
    for title, (checked, untried, unprovoked) in zip(titles, counts(), strict=True):
        share = checked / (checked + untried)
        lines.append(f"| {title} | {checked} | {untried} | {share:.1%} | {unprovoked} |")
    lines += [
        "",
        "A value is checked if a valid call passes or expects it. An error is checked if one of",
        "its conditions is provoked; the loader answers those of a null first argument. Exhausted",
        "resources are not counted.",
    ]
    for title, key, errors in (
        ("Not tried", "untried", UNTRIED),
        ("Cannot be provoked", "unprovoked", UNPROVOKED),
    ):
        lines += ["", f"| {title} | Reason |", "|---|---|"]
        for reason, patterns in OTHER_VALUES[key].items():
            lines.append(f"| {', '.join(f'`{each}`' for each in patterns.split())} | {reason} |")
        for status, reason in errors.items():
            names = functions_without(status)
            where = f"`{names[0]}`" if len(names) == 1 else f"{len(names)} functions"
            lines.append(f"| `{status}` of {where} | {reason} |")
    return "\n".join(lines) + "\n"


def page():
    return _SECTION.sub(lambda _: section(), PAGE.read_text(), count=1)


if __name__ == "__main__":
    PAGE.write_text(page())
