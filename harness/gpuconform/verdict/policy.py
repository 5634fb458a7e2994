"""The user's policy file, and the known issues that ship with gpuconform."""

from functools import cache
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

import gpuconform_fixtures
from gpuconform.errors import InputError
from gpuconform.report.selection import parse_requirement
from gpuconform.toml_files import read_toml
from gpuconform.verdict.exemption import Exemption

Share = Annotated[float, Meta(ge=0, le=1)]
Slowdown = Annotated[float, Meta(gt=0, le=100)]


class PolicyError(InputError):
    """A policy or known-issue file cannot be used. The message names the file and the key."""


class SpeedPolicy(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    threshold: Share = 0.05
    gross_gpu: Slowdown = 0.15
    gross_cpu: Slowdown = 1.0
    busy_share: Share = 0.25
    across_machines: bool = False

    @property
    def slow_ratio(self) -> float:
        return 1 + self.threshold

    def gross_ratio(self, device_kind: str) -> float:
        """What must be ruled out for a GO. A slowdown within the threshold never has to be."""
        gross = self.gross_cpu if device_kind == "cpu" else self.gross_gpu
        return 1 + max(gross, self.threshold)


class Policy(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    require: tuple[str, ...] = ()
    allow_toolchain_change: bool = False
    bitwise_reproducible: bool = False
    memory_tolerance: Share = 0.1
    speed: SpeedPolicy = SpeedPolicy()
    waivers: tuple[Exemption, ...] = field(default=(), name="waiver")

    def __post_init__(self) -> None:
        for requirement in self.require:
            parse_requirement(requirement)


class _KnownIssues(Struct, forbid_unknown_fields=True):
    known_issue: tuple[Exemption, ...] = ()


def load_policy(path: Path | None) -> Policy:
    """Read a policy file. Without one, the defaults hold."""
    return Policy() if path is None else read_toml(path, Policy, PolicyError)


@cache
def known_issues() -> tuple[Exemption, ...]:
    paths = sorted((gpuconform_fixtures.ROOT / "known_issues").glob("*.toml"))
    files = (read_toml(path, _KnownIssues, PolicyError) for path in paths)
    return tuple(issue for file in files for issue in file.known_issue)
