"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

TimeoutOption = Annotated[float | None, Option(metavar="SECONDS", help="For each check.")]
DisruptiveOption = Annotated[
    bool, Option("--disruptive", help="Also fault on purpose, and nearly fill memory.")
]
WorkloadOption = Annotated[
    Path | None, Option(metavar="FILE", help="A rocBLAS or cuBLAS log, or a CSV, of GEMMs.")
]
CustomOption = Annotated[
    list[Path] | None,
    Option(metavar="PATH", exists=True, help="A manifest, pytest file or folder. Repeatable."),
]
