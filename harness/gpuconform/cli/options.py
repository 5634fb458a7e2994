"""Options that several commands take."""

import secrets
from pathlib import Path
from typing import Annotated

from typer import Option

from gpuconform.errors import InputError

_SELECTORS = "an id, or cuda, opencl, host, gpu, cpu"


def _located(paths: list[Path] | None) -> list[Path]:
    if not paths:
        return []
    from gpuconform.custom.loading import located

    return [located(path) for path in paths]


DeviceOption = Annotated[
    list[str] | None, Option(metavar="SEL", help=f"Test only these: {_SELECTORS}. Repeatable.")
]
RequireOption = Annotated[
    list[str] | None,
    Option(metavar="SEL[=COUNT]", help="Fail without this many such devices. Repeatable."),
]
OnlyOption = Annotated[list[str] | None, Option(metavar="AREA,…", help="Run only these areas.")]
KeywordOption = Annotated[
    str, Option("-k", metavar="EXPR", help="Run only the checks that match, as in pytest.")
]
RunnerOption = Annotated[
    str | None,
    Option(metavar="NAME", help="This machine's lasting name. Default: its host name."),
]
TimeoutOption = Annotated[float | None, Option(metavar="SECONDS", help="For each check.")]
DisruptiveOption = Annotated[
    bool, Option("--disruptive", help="Also fault on purpose, and nearly fill memory.")
]
WorkloadOption = Annotated[
    Path | None, Option(metavar="FILE", help="A rocBLAS or cuBLAS log, or a CSV, of GEMMs.")
]
CustomOption = Annotated[
    list[Path] | None,
    Option(
        metavar="PATH",
        callback=_located,
        help="A manifest, pytest file or folder, or shipped:NAME. Repeatable.",
    ),
]


def split_at_commas(texts: list[str] | None) -> list[str]:
    """Return the names in a repeatable option whose values may each list several."""
    return [name.strip() for text in texts or () for name in text.split(",")]


def parse_seed(text: str | None, default: int) -> int:
    if text is None:
        return default
    if text == "random":
        return secrets.randbits(32)
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) < 2**63):
        raise InputError(f"--seed takes random, or a whole number below 2^63, not {text!r}")
    return int(text)
