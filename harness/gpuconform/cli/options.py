"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option


def _located(paths: list[Path] | None) -> list[Path] | None:
    if not paths:
        return paths
    from gpuconform.custom.loading import located

    return [located(path) for path in paths]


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
