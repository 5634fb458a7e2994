"""Writes the CUDA coverage page from the table: `python -m cuda_coverage.page`."""

import lzma
import re
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from gpuconform.backends.cuda.table import declared
from gpuconform_suite.runtime.cuda_table.cases import cases_of, reason_for, rows, short, table

PAGE = Path(__file__).parents[3] / "docs" / "reference" / "coverage-cuda.md"
# A line for each case that an H100 with driver 580.178.04 has run: its answer, a tab and its name.
_ANSWERS = Path(__file__).with_name("h100-580.tsv.xz")
_TITLES = {
    "functions": "Functions",
    "values": "Enumerated values, flags and JIT options",
    "errors": "Pairs of a function and a listed error",
}
# The model of streams takes either answer, and requires the work to be done after a success.
_ELSEWHERE = {"cuStreamQuery:NOT_READY", "cuEventQuery:NOT_READY"}
_TEXT = """\
# Coverage of the CUDA driver API

The checks `runtime.valid_calls_in` and `runtime.invalid_calls_in` have {cases:,} cases, generated
from [NVIDIA's declarations](../../harness/gpuconform/backends/cuda/table/declared.toml) for CUDA
13.0 and [a table](../../conformance/gpuconform_suite/runtime/cuda_table/cases.toml). They reach
`libcuda` without the bindings. A case is left out where the GPU lacks its feature, or the driver
lacks a value or the newest version of a function that it uses.

| Of | Checked | Not tried | Share | Cannot be provoked |
|---|---|---|---|---|
{shares}

A value is checked if a valid call passes or expects it, and an error if a case provokes its
condition. NVIDIA lists most errors without their conditions, so the cases differ in what they
demand. An answer that is allowed, but is not the one that the table expects, is an observation.

| NVIDIA documents | Cases | The driver must |
|---|---|---|
| That the call is valid | {valid:,} | Accept it, with its effect |
| The status | {errors:,} | Return that status |
| That the call is invalid | {refused:,} | Return an error |
| Neither | {open:,} | Not crash |

{reasons}

## What a GPU has run

An H100 with driver 580.178.04 has answered {answered:,} of the cases, called one by one outside the
runner. It has also run `runtime.calls_before_initialisation_are_refused`, without multicast, and
the models below. Only [the stand-in](../internals/stand-in.md) has run `interconnect.multicast`
and these cases:

| Function | Cases |
|---|---|
{unanswered}

## Models

Hypothesis draws a legal sequence of calls, and NumPy says what it must leave.

| Check in `runtime` | Draws |
|---|---|
| `streams_keep_their_order_with` | Work and callbacks on three streams; objects replaced in use |
| `memory_follows_transfers` | Copies and fills among views, host memory and arrays |
| `nested_graph_follows_its_tree` | Child graphs and conditional nodes, updated and launched again |
| `mappings_show_their_allocations` | Virtual memory: maps, aliases, access and releases |
| `box_of_a_tensor_map_is` | Tiled and im2col maps, which a kernel loads through |

The table, tensor maps and stream callbacks cannot be [exported](../how-to/replay.md) as scripts.

`python -m cuda_coverage.declare` and `python -m cuda_coverage.page`, in `harness/tests`, write the
declarations and this page. Tests hold them to `cuda.h`, cuda-bindings and the table.
"""


@cache
def cases():
    return [case for function in rows() for case in cases_of(function)]


@cache
def answers_of_a_gpu():
    lines = lzma.decompress(_ANSWERS.read_bytes()).decode().splitlines()
    return {name: answer for answer, name in (line.split("\t") for line in lines)}


def unanswered():
    return [case for case in cases() if case.name not in answers_of_a_gpu()]


def _unanswered_rows():
    changes = defaultdict(list)
    for case in unanswered():
        changes[case.function].append(f"`{case.before}`" if case.before else "the valid call")
    return "\n".join(f"| `{name}` | {', '.join(each)} |" for name, each in changes.items())


@cache
def items():
    """Return, for each kind, all that NVIDIA declares and the part that is checked."""
    functions = declared().function
    enumerations = (each for name, each in declared().value.items() if name != "CUresult")
    texts = [case.before for case in cases() if case.status == "SUCCESS" or case.after]
    texts += [case.after for case in cases()] + [
        row.takes + " " + row.tells for row in rows().values()
    ]
    texts.append("JIT_INPUT_CUBIN")  # The checks of the linker pass it.
    texts += [*table().scene.values(), *table().default.values()]
    listed = {f"{name}:{e}" for name, each in functions.items() for e in each.errors.split()}
    provoked = {f"{case.function}:{case.status}" for case in cases()} | _ELSEWHERE
    provoked |= {f"{name}:NOT_INITIALIZED" for name in rows()}
    return {
        "functions": (set(functions), {case.function for case in cases()}),
        "values": (
            {short(name) for members in enumerations for name in members},
            set(re.findall(r"\w+", " ".join(texts))),
        ),
        "errors": (listed, provoked),
    }


def reasons(kind, declared_items, checked):
    """Return why each item is not checked, and whether it could be."""
    found = {}
    for item in declared_items - checked:
        reason = reason_for(kind, item) or reason_for("functions", item.partition(":")[0])
        if kind == "errors" and item.endswith(":DEINITIALIZED"):
            reason = reason_for(kind, item)
        found[item] = reason, any(reason in each for each in table().untried.values())
    return found


def shares():
    """Return, for each kind, how many are checked, not tried, and out of reach."""
    found = {}
    for kind, (everything, checked) in items().items():
        could = Counter(could for _, could in reasons(kind, everything, checked).values())
        found[kind] = len(everything & checked), could[True], could[False]
    return found


def text():
    counts = {kind: Counter(reasons(kind, *each).values()) for kind, each in items().items()}
    tables = []
    for title, could in (("Not tried", True), ("Cannot be provoked", False)):
        tables += [f"| {title} | Functions | Values | Errors |", "|---|---|---|---|"]
        for reason in sorted({why for each in counts.values() for why, it in each if it == could}):
            numbers = " | ".join(str(each[reason, could] or "") for each in counts.values())
            tables.append(f"| {reason} | {numbers} |")
        tables.append("")
    lines = [
        f"| {_TITLES[kind]} | {done:,} | {untried} | {done / (done + untried):.1%} | {rest} |"
        for kind, (done, untried, rest) in shares().items()
    ]
    demands = Counter(
        "valid" if (case.demand, case.status) == ("errors", "SUCCESS") else case.demand
        for case in cases()
    )
    return _TEXT.format(
        cases=len(cases()),
        answered=len(cases()) - len(unanswered()),
        unanswered=_unanswered_rows(),
        shares="\n".join(lines),
        reasons="\n".join(tables).strip(),
        **demands,
    )


if __name__ == "__main__":
    PAGE.write_text(text())
