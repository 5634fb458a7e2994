"""Finding, reading and writing libraries."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec
import yaml

from gpuconform.gemm.hardware import Hardware
from gpuconform.gemm.library.tree import Node, Search, indices_in
from gpuconform.gemm.problem import GemmProblem
from gpuconform.gemm.solution import Solution
from gpuconform.gemm.status import LibraryError
from gpuconform.gemm.styles import style_of
from gpuconform.inputs import as_path
from gpuconform.loader import Source
from gpuconform_fixtures import ROOT

OVERRIDE_VARIABLE = "GPUCONFORM_GEMM_LIBRARY"
FILE_NAME = "TensileLibrary.yaml"
SHIPPED = ROOT / "libraries"
GENERIC = "generic"
_AMD_TENSILE = (
    "it is in AMD Tensile's own format, whose kernels gpuconform cannot run; make a library with "
    "`gpuconform tune`"
)


class LibraryFile(msgspec.Struct, forbid_unknown_fields=True):
    solutions: list[Solution]
    library: Node

    def __post_init__(self) -> None:
        indices = {solution.index for solution in self.solutions}
        if len(indices) < len(self.solutions):
            raise ValueError("two solutions have the same Index")
        if missing := indices_in(self.library) - indices:
            raise ValueError(f"there is no solution with Index {min(missing)}")
        for solution in self.solutions:
            if defect := style_of(solution).defect():
                raise ValueError(f"solution {solution.index} ({solution.style}) must have {defect}")


@dataclass(frozen=True)
class Library:
    name: str
    """``generic``, an architecture, or ``override``."""
    folder: Path
    content: LibraryFile

    def candidates(
        self, hardware: Hardware, problem: GemmProblem, steps: list[str]
    ) -> Iterator[Solution]:
        """Yield the solutions that suit, best first, and append each decision to ``steps``."""
        solutions = {solution.index: solution for solution in self.content.solutions}
        return self.content.library.candidates(Search(hardware, problem, solutions, steps))

    def code_object(self, solution: Solution, source: Source) -> Path | None:
        path = self.folder / code_object_name(solution, source)
        return path if path.is_file() else None


def code_object_name(solution: Solution, source: Source) -> str:
    """The digest keeps out a kernel that was compiled from other source."""
    digest = hashlib.sha256(source.full_text.encode()).hexdigest()[:12]
    return f"{solution.name}-{digest}.co"


def load_library(folder: Path, name: str = "override") -> Library:
    folder = as_path("folder", folder)
    path = folder / FILE_NAME
    try:
        document = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        if _is_amd_tensiles(document):
            raise ValueError(_AMD_TENSILE)
        return Library(name, folder, msgspec.convert(document, LibraryFile))
    except OSError as error:
        if any(folder.glob("TensileLibrary*.dat")) or any(folder.glob("TensileLibrary_*.yaml")):
            raise LibraryError(f"cannot use {folder}: {_AMD_TENSILE}") from None
        raise LibraryError(f"cannot read the GEMM library {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise LibraryError(f"the GEMM library {path} is malformed: {error}") from None


def _is_amd_tensiles(document: object) -> bool:
    """Its logic files begin with a version, and each solution of its libraries has a mapping."""
    match document:
        case [{"MinimumRequiredVersion": _}, *_] | {"solutions": [{"sizeMapping": _}, *_]}:
            return True
    return False


def save_library(folder: Path | str, content: LibraryFile) -> Path:
    """Replace the folder's library in one step, so that a failure leaves the old one whole."""
    folder, document = Path(folder), msgspec.json.decode(msgspec.json.encode(content))
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)
    draft = folder / f"{FILE_NAME}.new"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        return draft.replace(folder / FILE_NAME)
    except OSError as error:
        raise LibraryError(f"cannot write a GEMM library in {folder}: {error.strerror}") from None


def override_library() -> Library | None:
    """Return the user's library, if the environment names one."""
    folder = os.environ.get(OVERRIDE_VARIABLE)
    return load_library(Path(folder)) if folder else None


def generic_library() -> Library:
    return shipped_library(GENERIC)


def libraries_for(hardware: Hardware) -> list[Library]:
    """Return the user's library, the architecture's, the backend's and the generic one."""
    own = [name for name in (hardware.architecture, hardware.backend) if (SHIPPED / name).is_dir()]
    shipped = [shipped_library(name) for name in (*own, GENERIC)]
    override = override_library()
    return [override, *shipped] if override else shipped


@cache
def shipped_library(name: str) -> Library:
    return load_library(SHIPPED / name, name)
