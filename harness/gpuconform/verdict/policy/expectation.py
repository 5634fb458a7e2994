"""Rates and durations as people write them: ``45 TFLOP/s``, ``1,500 GB/s``, ``8 us``."""

import math
import re
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from gpuconform.device.identity import Backend
from gpuconform.errors import InputError
from gpuconform.report.identity import board_name
from gpuconform.report.model import DeviceInfo, ProfileName
from gpuconform.target import backend_named
from gpuconform.verdict.policy.exemption import Patterns, names

SECONDS = "s"
_DURATIONS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9}
_PREFIXES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15} | {
    f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTP", start=1)
}
_RATE = re.compile(r"(k|[KMGTP]i?)?(B/s|(?i:(?:FL)?OP)(?:s?/s|[Ss]))")
_OTHER_RATE = re.compile(r"[^\W\d][\w -]*/s")
_QUANTITY = re.compile(r"([1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+(?:[eE][-+]?\d+)?)\s*(\D.*)")


class Unit(NamedTuple):
    base: str
    """``s``, or a rate with no prefix, such as ``FLOP/s``."""
    scale: float


class Quantity(NamedTuple):
    value: float
    """In the base unit."""
    unit: Unit
    symbol: str
    """The unit as it was written."""


@cache
def parse_unit(text: str) -> Unit | None:
    """Return ``None`` for what is neither a duration nor a rate."""
    if text in _DURATIONS:
        return Unit(SECONDS, _DURATIONS[text])
    if rate := _RATE.fullmatch(text):
        return Unit(f"{rate[2].upper().rstrip('S/')}/s", _PREFIXES[rate[1] or ""])
    return Unit(text, 1.0) if _OTHER_RATE.fullmatch(text) else None


@cache
def parse_quantity(text: str) -> Quantity:
    found = _QUANTITY.fullmatch(text.strip())
    if found and (unit := parse_unit(found[2])):
        value = float(found[1].replace(",", "")) * unit.scale
        if 0 < value < math.inf:
            return Quantity(value, unit, found[2])
    raise InputError(
        f'{text!r} is not a positive number and a unit, such as "45 TFLOP/s", "900 GB/s" or "8 us"'
    )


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

    def names_device(self, device: DeviceInfo) -> bool:
        known_as = device.id, device.name, device.model, board_name(device)
        return self.device is None or any(names(self.device, name) for name in known_as)

    def applies_to(self, device: DeviceInfo, profile: ProfileName) -> bool:
        return (
            self.names_device(device)
            and self.backend in (None, device.backend)
            and self.profile in (None, profile)
            and self.partition == device.partition
        )

    def is_met_by(self, value: float) -> bool:
        """``value`` is in the bound's base unit."""
        return value >= self.bound.value if self.at_least else value <= self.bound.value
