"""The headers of a user's kernel, which is compiled in a folder of ours."""

import re
from collections.abc import Sequence
from pathlib import Path

_ANY_FOLDER = re.compile(r"(?:(?<=\s)|^)(?:-I\s*|--include-path=)([^\s\"']+)")
_FOLDER_OPTION = re.compile(r"(?:(?<=\s)|^)(-I\s*|--include-path=)([^\s/\"'][^\s\"']*)")


def folders_in(options: Sequence[str]) -> list[Path]:
    return [Path(found) for found in _ANY_FOLDER.findall("\n".join(options))]


def with_folders_from(base: Path, options: Sequence[str]) -> tuple[str, ...]:
    """Return compiler options whose relative folders are taken from ``base``."""
    lines = _FOLDER_OPTION.sub(lambda m: f"{m[1]}{base / m[2]}", "\n".join(options))
    return tuple(lines.splitlines())
