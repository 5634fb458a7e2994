"""Finding and reading manifests, with errors that say where the fault lies."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuconform.custom.arguments import as_tuple, resolve
from gpuconform.custom.cases import Case, Output, Value
from gpuconform.custom.manifest import FORMS, KernelEntry, Manifest, ManifestError
from gpuconform.device import Dim3, Launch
from gpuconform.toml_files import read_toml

_PYTEST_FILES = ("test_*.py", "*_test.py")


def load_manifests(paths: Iterable[str | Path]) -> list[Case]:
    """Return the cases of the manifests among ``--custom`` paths. Pytest files are passed over."""
    manifests = dict.fromkeys(found.resolve() for path in paths for found in _find(Path(path)))
    cases: list[Case] = []
    defined_in: dict[str, Path] = {}
    for path in manifests:
        for entry in read_toml(path, Manifest, ManifestError).kernel:
            with _located(f"{path}: kernel {entry.name}"):
                if entry.name in defined_in:
                    raise ManifestError(f"{defined_in[entry.name]} has a kernel of that name too")
                defined_in[entry.name] = path
                cases += _cases(entry, path.parent)
    return cases


def _find(path: Path) -> list[Path]:
    if path.is_dir():
        manifests = sorted(file for file in path.rglob("*.toml") if _is_manifest(file, path))
        if not manifests and not any(any(path.rglob(pattern)) for pattern in _PYTEST_FILES):
            raise ManifestError(f"{path} holds no manifest (*.toml) and no pytest file (test_*.py)")
        return manifests
    if not path.exists():
        raise ManifestError(f"{path} does not exist")
    if path.suffix not in (".toml", ".py"):
        raise ManifestError(f"{path} is not a manifest (.toml), a pytest file (.py) or a folder")
    return [path] if path.suffix == ".toml" else []


def _is_manifest(file: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
    return not is_hidden and file.name != "pyproject.toml"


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
