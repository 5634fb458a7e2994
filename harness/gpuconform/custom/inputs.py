"""The scripts and headers that a user's check rests on, so that a gate can tell of an edit."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from gpuconform.custom.commands import Command
from gpuconform_fixtures import ROOT

_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]*[\"<]([^\">\n]+)", re.MULTILINE)
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+\.*([\w.]*)[ \t]+)?import[ \t(]+([\w., ]+)", re.M)
_WORD = re.compile(r"[\w./+-]+")
_SCRIPTS = (".py", ".sh", ".bash", ".pl", ".rb", ".R", ".jl", ".lua", ".cl", ".cu", ".ptx")
_LARGEST_SCRIPT = 4 << 20


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def headers_of(text: str, folders: Sequence[Path]) -> dict[Path, str]:
    """Return the text of each header that a source includes from these folders, or from those."""

    def included(path: Path, own: str) -> Iterator[Path]:
        return (f / name for name in _INCLUDE.findall(own) for f in (path.parent, *folders))

    return _closure(included(folders[0] / "source", text), included)


def inputs_of(command: Command, folder: Path) -> dict[str, str]:
    """Hash the scripts that it names, what they call or import beside them, and what it expects.

    Other files may be its outputs, and a compiled program changes with each build.
    """

    def named(path: Path, text: str) -> Iterator[Path]:
        if path.suffix != ".py":
            return filter(
                _is_script, (f / w for w in _WORD.findall(text) for f in (path.parent, folder))
            )
        modules = (
            f"{package}.{name}".strip(".").replace(".", "/")
            for package, names in _IMPORT.findall(text)
            for name in ("", *re.findall(r"[\w.]+", names))
        )
        return (path.parent / f"{m}{end}" for m in modules if m for end in (".py", "/__init__.py"))

    argv = command.entry.argv
    words = [*argv, *_WORD.findall(" ".join(argv))]
    words += [f"{module.replace('.', '/')}.py" for flag, module in pairwise(argv) if flag == "-m"]
    scripts = (base / word for word in words for base in (folder, command.folder))
    texts = _closure(filter(_is_script, scripts), named)
    expected = {
        f"the expected {result.name}": digest(repr(result))
        for result in command.entry.results
        if result.expected is not None
    }
    return {} if command.folder.is_relative_to(ROOT) else by_name(texts, command.folder) | expected


def by_name(texts: dict[Path, str], base: Path) -> dict[str, str]:
    """Name files so that a checkout in another place has the same inputs."""
    return {
        str(path.relative_to(base) if path.is_relative_to(base) else path.name): digest(text)
        for path, text in texts.items()
    }


def _is_script(path: Path) -> bool:
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_SCRIPT:
            return False
        with path.open("rb") as file:
            return path.suffix in _SCRIPTS or file.read(2) == b"#!"
    except OSError:
        return False


def _closure(
    first: Iterable[Path], onward: Callable[[Path, str], Iterable[Path]]
) -> dict[Path, str]:
    texts: dict[Path, str] = {}
    waiting = list(first)
    while waiting:
        path = Path(os.path.normpath(waiting.pop()))
        if path not in texts and os.access(path, os.R_OK) and path.is_file():
            texts[path] = path.read_text(encoding="utf-8-sig", errors="replace")
            waiting += onward(path, texts[path])
    return texts
