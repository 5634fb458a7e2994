"""Finding and reading manifests, with errors that say where the fault lies."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from gpuconform.custom.arguments import as_tuple, resolve
from gpuconform.custom.cases import Case, Output, Value
from gpuconform.custom.commands import Command, checked
from gpuconform.custom.manifest import FORMS, KernelEntry, Manifest, ManifestError
from gpuconform.custom.recordings import load_recordings
from gpuconform.device import Dim3, Launch
from gpuconform.toml_files import read_toml
from gpuconform_fixtures import ROOT

T = TypeVar("T")
_SHIPPED = "shipped:"
_TABLES = ("kernel", "command")
_KEY = re.compile(r"^[ \t]*(?:\[+[ \t\"']*|(?=\w+ *= *\[\s*\{))(\w+)", re.MULTILINE)
_PYTEST_FILES = ("test_*.py", "*_test.py")


def load_manifests(paths: Iterable[str | Path]) -> list[Case]:
    """Return the kernels of the manifests among ``--custom`` paths, with their files read."""
    return _load(paths, "kernel", _cases)


def load_commands(paths: Iterable[str | Path]) -> list[Command]:
    """Return the commands of the manifests among ``--custom`` paths."""
    return _load(paths, "command", lambda entry, folder: [checked(entry, folder)])


def located(path: Path) -> Path:
    """Return the file that ``shipped:NAME`` stands for, and any other path as it is."""
    if not str(path).startswith(_SHIPPED):
        if not path.exists():
            raise ManifestError(f"--custom {path} does not exist")
        return path
    known = {file.stem: file for file in sorted((ROOT / "commands").glob("*.toml"))}
    if found := known.get(str(path).removeprefix(_SHIPPED)):
        return found
    raise ManifestError(f"there is no manifest {path}: choose from {', '.join(known)}")


def _load(
    paths: Iterable[str | Path], table: str, read: Callable[[Any, Path], Iterable[T]]
) -> list[T]:
    manifests = dict.fromkeys(found.resolve() for path in paths for found in _find(Path(path)))
    loaded: list[T] = []
    defined_in: dict[str, Path] = {}
    for path in manifests:
        for entry in getattr(read_toml(path, Manifest, ManifestError), table):
            with _located(f"{path}: {table} {entry.name}"):
                if entry.name in defined_in:
                    raise ManifestError(f"{defined_in[entry.name]} has a {table} of that name too")
                defined_in[entry.name] = path
                loaded += read(entry, path.parent)
    return loaded


def _find(path: Path) -> list[Path]:
    if path.is_dir():
        files = sorted(_files_in(path))
        manifests = [f for f in files if _is_toml(f) and f.name != "pyproject.toml"]
        if any(file.suffix == ".py" for file in files):
            manifests = list(filter(_is_meant_as_manifest, manifests))
        has_tests = any(f.match(name) for f in files for name in _PYTEST_FILES)
        if not (load_recordings([path]) or manifests or has_tests):
            raise ManifestError(
                f"{path} holds no manifest (*.toml) and no pytest file (test_*.py), "
                "and is no recording that you may read"
            )
        return manifests
    if not path.exists():
        raise ManifestError(f"{path} does not exist")
    if not _is_toml(path) and path.suffix != ".py":
        raise ManifestError(f"{path} is not a manifest (.toml), a pytest file (.py) or a folder")
    return [path] if _is_toml(path) else []


def _is_toml(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def _files_in(folder: Path) -> Iterator[Path]:
    """Leave out what is hidden, and Python environments."""
    for parent, folders, files in os.walk(folder):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
        folders[:] = [name for name in folders if not (is_environment or name.startswith("."))]
        yield from (Path(parent, name) for name in files if not name.startswith("."))


def _is_meant_as_manifest(file: Path) -> bool:
    """A Python project has TOML files of its own. A misspelt table must still be reported."""
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    return any(get_close_matches(key.lower(), _TABLES, cutoff=0.8) for key in _KEY.findall(text))


def _cases(entry: KernelEntry, folder: Path) -> Iterator[Case]:
    files = {form: name for form in FORMS if (name := getattr(entry, form)) is not None}
    if not files:
        raise ManifestError(f"it names no program: give one of {', '.join(FORMS)}")
    arguments = tuple(_arguments(entry, folder))
    if not any(isinstance(argument, Output) for argument in arguments):
        raise ManifestError("it has no output, so there is nothing to check")
    options = {"opencl": entry.opencl_options, "cuda": entry.cuda_options}
    for form, name in files.items():
        yield Case(
            name=entry.name,
            form=form,
            program=_read_program(folder / name),
            symbol=entry.symbol or entry.name,
            options=tuple(options.get(form, ())),
            needs=tuple(entry.needs),
            launch=Launch(Dim3(*as_tuple(entry.groups)), Dim3(*as_tuple(entry.group_size))),
            arguments=arguments,
            timed=entry.timed,
            folder=(folder / name).parent,
        )


def _arguments(entry: KernelEntry, folder: Path) -> Iterator[Value]:
    for index, argument in enumerate(entry.arguments):
        with _located(f"argument {index}"):
            value = resolve(argument, folder)
        yield value


def _read_program(path: Path) -> bytes:
    try:
        program = path.read_bytes()
    except OSError as error:
        raise ManifestError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise ManifestError(f"cannot read {str(path)!r}: {error}") from None
    if not program:
        raise ManifestError(f"{path} is empty")
    return program


@contextmanager
def _located(where: str) -> Iterator[None]:
    try:
        yield
    except ManifestError as error:
        raise ManifestError(f"{where}: {error}") from None
