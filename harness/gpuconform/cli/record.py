"""``gpuconform record``."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gpuconform.report.text import printable


def record(
    command: Annotated[list[str], Argument(help="The program and its arguments, after --.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to keep the recording.")],
    max_size: Annotated[
        int, Option(metavar="MIB", min=1, help="The most data that the recording holds.")
    ] = 256,
) -> None:
    """Record the launches of an OpenCL, PyTorch, CuPy or Numba program, for run --custom DIR."""
    from gpuconform.recording.session import record_program

    def say(line: str) -> None:
        print(f"gpuconform: {printable(line)}", file=sys.stderr, flush=True)

    raise typer.Exit(record_program(command, out, max_size << 20, say))
