"""Verdicts and benchmarks as OpenMetrics gauges, which Prometheus's older text format reads too."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.openmetrics.exposition import generate_latest

from gpuconform.report.figures import figures
from gpuconform.report.model import DeviceReport
from gpuconform.report.states import STATES, results_of, tally
from gpuconform.report.store import Run, StoredVerdict
from gpuconform.report.text import one_line
from gpuconform.report.verdict import Decision, FleetVerdict, GateVerdict, HealthVerdict

_HELP = {
    "verdict": "1 for the decision that was reached, and 0 for the others.",
    "runner_verdict": "The same for each runner of a fleet, on its own.",
    "run_start_timestamp_seconds": "When the run began.",
    "device_driver": "Always 1. The labels give the device's model and driver.",
    "checks": "How many checks ended in each state.",
    "benchmark_duration_seconds": "The time of one operation.",
    "benchmark_rate": "The benchmark's rate, in the unit of its label.",
    "benchmark_time_ratio": "The candidate's time over the baseline's.",
    "peer_time_ratio": "The time of a device that is too slow, over the median of its peers.",
}


class Metrics:
    """Collects samples. A later one replaces an earlier with the same labels."""

    def __init__(self) -> None:
        self._samples: dict[str, dict[tuple[tuple[str, str], ...], float]] = defaultdict(dict)

    def add_run(self, run: Run, decision: Decision) -> None:
        runner = run.info.runner
        self._decision("verdict", decision, command="run", runner=runner)
        started = datetime.fromisoformat(run.info.started).timestamp()
        self._add("run_start_timestamp_seconds", started, runner=runner)
        for report in run.devices:
            self._device(run, report, runner=runner, device=report.device.id)

    def add_verdict(self, verdict: StoredVerdict) -> None:
        if isinstance(verdict, GateVerdict):
            self._gate(verdict)
            return
        command = "fleet" if isinstance(verdict, FleetVerdict) else "health"
        self._decision("verdict", verdict.decision, command=command)
        for runner in verdict.runners:
            self._decision("runner_verdict", runner.decision, command=command, runner=runner.name)
        if isinstance(verdict, HealthVerdict):
            for lag in verdict.lags:
                place = {"runner": lag.runner, "device": lag.device, "benchmark": lag.benchmark}
                self._add("peer_time_ratio", lag.ratio, **place)
        else:
            self._fleet_speeds(verdict)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, samples in self._samples.items():
            family = GaugeMetricFamily(f"gpuconform_{name}", _HELP[name])
            for labels, value in samples.items():
                family.add_sample(family.name, dict(labels), value)
            yield family

    def render(self) -> bytes:
        return bytes(generate_latest(self))  # type: ignore[no-untyped-call]

    def _device(self, run: Run, report: DeviceReport, **place: str) -> None:
        device = report.device
        self._add("device_driver", 1, **place, model=device.model, driver=device.driver_version)
        counts = tally(results_of(run, report))
        for state in STATES:
            self._add("checks", counts[state], **place, state=state.name)
        for name, figure in figures(report).items():
            labels = place | {"model": device.model, "benchmark": name}
            self._add("benchmark_duration_seconds", figure.seconds, **labels)
            if figure.benchmark.work:
                self._add("benchmark_rate", figure.value, **labels, unit=figure.benchmark.unit)

    def _gate(self, gate: GateVerdict) -> None:
        runner = gate.candidate.runner
        self._decision("verdict", gate.decision, command="gate", runner=runner)
        for device in gate.devices:
            for speed in (speed for speed in device.speeds if speed.judged):
                place = {"runner": runner, "device": device.id, "benchmark": speed.id}
                self._add("benchmark_time_ratio", speed.ratio, **place)

    def _fleet_speeds(self, fleet: FleetVerdict) -> None:
        for group in fleet.groups:
            place = {
                "model": " ".join(filter(None, [group.model, group.partition])),
                "backend": group.backend,
                "upgrade": f"{group.family} {group.driver_before} to {group.driver_after}",
            }
            for speed in group.speeds:
                self._add("benchmark_time_ratio", speed.ratio, **place, benchmark=speed.id)

    def _decision(self, name: str, reached: Decision, **labels: str) -> None:
        for decision in Decision:
            self._add(name, decision is reached, **labels, decision=decision.value)

    def _add(self, name: str, value: float, **labels: str) -> None:
        self._samples[name][tuple((key, one_line(text)) for key, text in labels.items())] = value
