"""A manifest's command, checked and ready to run."""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gpuconform.custom.figures import JSON_PATH
from gpuconform.custom.manifest import CommandEntry, FigureEntry, ManifestError
from gpuconform.custom.output import Transcript, compiled
from gpuconform.masking import secrets_in

_NCCL_LOG = re.compile(r"(?<![\w.-])[\w.-]++:\d+:\d+ \[-?\d+\] (?:\S+ )?NCCL [A-Z]+ .*\n")
"""NCCL_DEBUG writes its lines into the middle of a row of figures."""
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True, eq=False)
class Command:
    entry: CommandEntry
    folder: Path
    """The manifest's."""

    @property
    def figures(self) -> list[FigureEntry]:
        return [*self.entry.metrics, *self.entry.results]

    @property
    def variables(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.entry.env.items()}

    @property
    def revision(self) -> int:
        """A number that changes with what is run. A renewed token leaves it as it is."""
        settings = sorted(item for item in self.variables.items() if not secrets_in(dict([item])))
        facts = (self.entry.argv, settings, self.entry.scope, self.entry.folder)
        return int.from_bytes(hashlib.sha256(repr(facts).encode()).digest()[:6])

    def transcript(self) -> Transcript:
        noise = _NCCL_LOG if self.entry.reader == "nccl-tests" else None
        return Transcript((figure.regex for figure in self.figures if figure.regex), noise)

    def program(self, variables: Mapping[str, str], placeholders: Mapping[str, str]) -> Path:
        """Find the program as a shell in the manifest's folder would."""
        name = filled(self.entry.argv[0], placeholders)
        folders = os.get_exec_path({**variables, **self.variables})
        search = os.pathsep.join(str(self.folder / folder) for folder in folders)
        if found := shutil.which(self.folder / name if "/" in name else name, path=search):
            return Path(found)
        if "/" not in name:
            hint = f": write ./{name}" if (self.folder / name).is_file() else ""
            raise ManifestError(f"there is no program {name} on the PATH{hint}")
        cause = "is not executable" if (self.folder / name).exists() else "does not exist"
        raise ManifestError(f"the program {self.folder / name} {cause}")


def filled(text: str, placeholders: Mapping[str, str]) -> str:
    """Replace the known placeholders. Other braces, as in a script or in JSON, stay."""
    return _PLACEHOLDER.sub(lambda match: placeholders.get(match[1], match[0]), text)


def checked(entry: CommandEntry, folder: Path) -> Command:
    command = Command(entry, folder)
    names = [figure.name for figure in command.figures]
    for figure in command.figures:
        if names.count(figure.name) > 1:
            raise ManifestError(f"two of its metrics and results are called {figure.name}")
        _check_source(figure)
    for result in entry.results:
        if isinstance(result.expected, str | bool) and (result.rtol or result.atol):
            raise ManifestError(f"{result.name} has a tolerance, so `expected` must be a number")
    if "{" not in entry.folder and not (folder / entry.folder).is_dir():
        raise ManifestError(f"{folder / entry.folder} is not a folder")
    # One with needs may be meant for other machines, and is looked for only where it is run.
    if not entry.needs and "{" not in entry.argv[0]:
        command.program(os.environ, {})
    return command


def _check_source(figure: FigureEntry) -> None:
    if (figure.regex is None) == (figure.json is None):
        raise ManifestError(f"{figure.name} needs either `regex` or `json`")
    if figure.json and not JSON_PATH.fullmatch(figure.json):
        raise ManifestError(f"{figure.name}: {figure.json} is not a path like runs[-1].loss")
    try:
        compiled(figure.regex or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise ManifestError(f"{figure.name} has a bad regex: {error}") from None
    if figure.regex and re.search(r"[\x08\x0c]", figure.regex):
        raise ManifestError(f"{figure.name}: put the regex in 'single quotes', which keep its \\b")
