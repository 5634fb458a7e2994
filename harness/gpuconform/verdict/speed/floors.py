"""Holding a run's benchmarks to the policy's ``[[expect]]`` tables."""

from collections.abc import Iterator, Sequence

from gpuconform.report.figures import Figure, figures, why_device_is_exempt
from gpuconform.report.model import Benchmark, DeviceInfo, DeviceReport
from gpuconform.report.store import Run
from gpuconform.report.text import counted, listed, number
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict.policy.exemption import names
from gpuconform.verdict.policy.expectation import Expectation, parse_unit
from gpuconform.verdict.policy.rules import Policy, PolicyError
from gpuconform.verdict.speed.conditions import conditions_of
from gpuconform.verdict.speed.timings import depends_on_host

CHECK_THE_MACHINE = "Check its cooling, its power limit and its PCIe link."


def require_matching_devices(policy: Policy, devices: Sequence[DeviceInfo]) -> None:
    """Refuse a floor that can judge nothing. One policy may serve several models, so a floor is
    no mistake where another holds these devices to the same benchmark."""
    is_met = [(floor, any(map(floor.names_device, devices))) for floor in policy.expect]
    held = {floor.label for floor, matches in is_met if matches}
    for floor in (each for each in policy.expect if devices and each.label not in held):
        found = listed(sorted({device.model for device in devices}), 8)
        raise PolicyError(
            f"the floor for {floor.label} has `device` = {floor.device!r}, which matches none of "
            f"the devices: {found}"
        )


class Floors:
    """The floors' verdict on one run. A floor that could not be judged is never met."""

    def __init__(self, run: Run, policy: Policy) -> None:
        self.reasons: list[Reason] = []
        self.judged: set[str] = set()
        """The ids of the devices that were held to a floor."""
        self._run = run
        self._policy = policy
        self._figures = {r.device.id: figures(r) for r in run.devices} if policy.expect else {}
        applied = False
        for floor in policy.expect:
            if reports := [report for report in run.devices if self._applies(floor, report)]:
                applied = True
                self.reasons += self._judge(floor, reports)
        if policy.expect and run.devices and not applied:
            floors = counted(len(policy.expect), "floor")
            message = f"none of the policy's {floors} is for these devices and this profile"
            effect = Effect.INCONCLUSIVE if policy.speed.required else Effect.WARNING
            self.reasons.append(Reason(Code.FLOOR_NOT_JUDGED, effect, message))

    def _applies(self, floor: Expectation, report: DeviceReport) -> bool:
        """A simulator, or the host beside a GPU, is held only to a floor that asks for it."""
        is_named = floor.device or floor.backend == "host"
        return floor.applies_to(report.device, self._run.info.profile) and bool(
            is_named or not why_device_is_exempt(report.device, self._run)
        )

    def _judge(self, floor: Expectation, reports: list[DeviceReport]) -> Iterator[Reason]:
        offering = [report for report in reports if self._has_check(floor, report)]
        for report in offering:
            yield from self._judge_device(floor, report)
        if not offering:
            chosen = self._run.info.selection
            effect, why = Effect.INCONCLUSIVE, "the run has no such benchmark"
            if chosen.areas or chosen.keyword or self._run.info.profile == "smoke":
                why = "this profile and selection have no such benchmark"
                effect = effect if self._policy.speed.required else Effect.WARNING
            advice = "Check the id against a run's page, and give the floor a `profile`."
            yield _not_judged(floor, effect, why, None, advice)

    def _has_check(self, floor: Expectation, report: DeviceReport) -> bool:
        return any(names(floor.benchmark, each.id) for each in report.benchmarks) or any(
            names(floor.benchmark, each.id) for each in report.checks
        )

    def _judge_device(self, floor: Expectation, report: DeviceReport) -> Iterator[Reason]:
        device_id = report.device.id
        found = [f for id_, f in self._figures[device_id].items() if names(floor.benchmark, id_)]
        alike = [(f, value) for f in found if (value := _in_base_unit(f, floor)) is not None]
        if not alike:
            units = listed(sorted({figure.benchmark.unit for figure in found}))
            why = f"it is measured in {units}" if found else "it has no figure on this device"
            yield _not_judged(floor, Effect.INCONCLUSIVE, why, device_id, None)
        for figure, value in alike:
            self.judged.add(device_id)
            if not floor.is_met_by(value):
                yield self._missed(floor, report, figure.benchmark, value)

    def _missed(
        self, floor: Expectation, report: DeviceReport, benchmark: Benchmark, value: float
    ) -> Reason:
        name = benchmark.id
        shown = f"{number(value / floor.bound.unit.scale)} {floor.bound.symbol}"
        wanted = f"at least {floor.at_least}" if floor.at_least else f"at most {floor.at_most}"
        message = f"{name} measured {shown}, where {wanted} is expected"
        reason = Reason(
            Code.FLOOR_MISSED, Effect.NO_GO, message, report.device.id, name, CHECK_THE_MACHINE
        )
        ratio = max(value / floor.bound.value, floor.bound.value / value)
        by_host = depends_on_host(benchmark.clock != "device", report.device)
        return conditions_of(report, self._policy.speed).weigh(reason, ratio, by_host)


def _in_base_unit(figure: Figure, floor: Expectation) -> float | None:
    unit = parse_unit(figure.benchmark.unit)
    return figure.value * unit.scale if unit and unit.base == floor.bound.unit.base else None


def _not_judged(
    floor: Expectation, effect: Effect, why: str, device_id: str | None, advice: str | None
) -> Reason:
    message = f"the floor of {floor.at_least or floor.at_most} for {floor.label} was not judged"
    return Reason(
        Code.FLOOR_NOT_JUDGED, effect, f"{message}: {why}", device_id, floor.label, advice
    )
