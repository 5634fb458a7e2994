"""An ``[[expect]]`` table of the policy: a floor under a benchmark's speed."""

from msgspec import Struct

from gpuconform.device.identity import Backend
from gpuconform.report.identity import board_name
from gpuconform.report.model import DeviceInfo, ProfileName
from gpuconform.target import backend_named
from gpuconform.verdict.exemption import Patterns, names
from gpuconform.verdict.quantities import Quantity, parse_quantity


class Expectation(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """It applies where every key that it gives matches."""

    benchmark: Patterns
    device: Patterns | None = None
    backend: Backend | None = None
    partition: str | None = None
    """The MIG profile. With none, it holds for whole devices."""
    profile: ProfileName | None = None
    at_least: str | None = None
    at_most: str | None = None

    def __post_init__(self) -> None:
        if self.backend is not None:
            backend_named(self.backend)
        if (self.at_least is None) == (self.at_most is None):
            raise ValueError("give either `at_least` or `at_most`")
        parse_quantity(self.at_least or self.at_most or "")

    @property
    def bound(self) -> Quantity:
        return parse_quantity(self.at_least or self.at_most or "")

    @property
    def label(self) -> str:
        return self.benchmark if isinstance(self.benchmark, str) else ", ".join(self.benchmark)

    def applies_to(self, device: DeviceInfo, profile: ProfileName) -> bool:
        known_as = device.id, device.name, device.model, board_name(device)
        return (
            (self.device is None or any(names(self.device, name) for name in known_as))
            and self.backend in (None, device.backend)
            and self.profile in (None, profile)
            and self.partition == device.partition
        )

    def is_met_by(self, value: float) -> bool:
        """``value`` is in the bound's base unit."""
        return value >= self.bound.value if self.at_least else value <= self.bound.value
