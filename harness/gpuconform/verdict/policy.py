"""The user's policy file, and the known issues that ship with gpuconform."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct, field

import gpuconform_fixtures
from gpuconform.errors import InputError
from gpuconform.report.selection import parse_requirement
from gpuconform.verdict.exemption import Exemption

Share = Annotated[float, Meta(ge=0, le=1)]
Slowdown = Annotated[float, Meta(gt=0, le=100)]
Document = TypeVar("Document", bound=Struct)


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
    return Policy() if path is None else _read(path, Policy)


@cache
def known_issues() -> tuple[Exemption, ...]:
    paths = sorted((gpuconform_fixtures.ROOT / "known_issues").glob("*.toml"))
    return tuple(issue for path in paths for issue in _read(path, _KnownIssues).known_issue)


def _read(path: Path, kind: type[Document]) -> Document:
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), kind)
    except OSError as error:
        raise PolicyError(f"cannot read {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise PolicyError(f"{path} is not valid TOML: {error}") from None
    except msgspec.ValidationError as error:
        raise PolicyError(f"{path}: {str(error).replace('`$.', '`')}") from None
