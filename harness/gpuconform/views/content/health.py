"""What is said of the health of machines."""

from collections import Counter

from gpuconform.report.text import counted, listed, number
from gpuconform.report.verdict import Decision, HealthVerdict, Lag, ModelHealth
from gpuconform.views.content.account import account_summary, account_table
from gpuconform.views.content.document import DECISION_TONES, Cell, Document, Table, cells
from gpuconform.views.content.findings import RUN_LABELS, by_cause
from gpuconform.views.content.speeds import times_as_fast

_STATES = {Decision.NO_GO: "unhealthy", Decision.INCONCLUSIVE: "in doubt", Decision.GO: "healthy"}


def health_document(health: HealthVerdict) -> Document:
    counts = Counter(runner.decision for runner in health.runners)
    tally = ", ".join(f"{counts[decision]:,} {words}" for decision, words in _STATES.items())
    runners = [
        cells(each.name, Cell(_STATES[each.decision], DECISION_TONES[each.decision]), each.summary)
        for each in health.runners
    ]
    header = ["Device", "Benchmark", "Speed", "Its figure", "Peers' median"]
    return Document(
        kind="Health",
        headline=health.headline,
        tone=DECISION_TONES[health.decision],
        summary=[
            Cell(f"runners: {tally}"),
            *map(_model_summary, health.models),
            *account_summary(health),
        ],
        findings=by_cause(health.causes, health.reasons, labels=RUN_LABELS),
        tables=[
            Table("Slower than their peers", header, list(map(_lag_row, health.lags))),
            account_table(health.account),
            Table("Runners", ["Runner", "State", "Worst reason"], runners),
            _ranges(health.models),
        ],
    )


def _name(model: ModelHealth) -> str:
    name = " ".join(filter(None, [model.model, model.partition]))
    return f"{name} ({model.backend}, {listed(model.drivers)})"


def _model_summary(model: ModelHealth) -> Cell:
    note = f"{counted(model.runners, 'runner')}, {counted(model.devices, 'device')}"
    if model.judged < model.devices:
        note += f"; the speed of {model.devices - model.judged:,} not judged"
    return Cell(_name(model), note=note)


def _lag_row(lag: Lag) -> list[Cell]:
    return cells(
        Cell(lag.runner, note=lag.device),
        lag.benchmark,
        Cell(times_as_fast(1 / lag.ratio), "bad"),
        f"{number(lag.value)} {lag.unit}",
        Cell(f"{number(lag.typical)} {lag.unit}", note=lag.peers),
    )


def _ranges(models: list[ModelHealth]) -> Table:
    rows = [
        cells(
            Cell(each.id, note=_name(model)),
            *(f"{number(x)} {each.unit}" for x in (each.slowest, each.median, each.fastest)),
            f"{each.devices:,}",
        )
        for model in models
        for each in model.benchmarks
    ]
    return Table("Benchmarks", ["Benchmark", "Slowest", "Median", "Fastest", "Devices"], rows)
