"""The command line. Commands import what they need when called, so that ``gate`` starts fast."""

import sys
import traceback
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from gpuconform import __version__
from gpuconform.cli.ab import ab
from gpuconform.cli.compare import compare
from gpuconform.cli.devices import devices
from gpuconform.cli.fleet import fleet
from gpuconform.cli.gate import gate
from gpuconform.cli.health import health
from gpuconform.cli.list_checks import list_checks
from gpuconform.cli.metrics import metrics
from gpuconform.cli.package import package
from gpuconform.cli.qualify import qualify
from gpuconform.cli.record import record
from gpuconform.cli.remeasure import remeasure
from gpuconform.cli.replay import replay
from gpuconform.cli.run import run
from gpuconform.cli.store import accept, history, prune
from gpuconform.cli.terminal import outlast_readers
from gpuconform.cli.tune import tune
from gpuconform.errors import GpuconformError, InputError
from gpuconform.report.text import printable

BAD_INPUT = 2
INCONCLUSIVE = 3

_TASKS: dict[str, dict[str, Callable[..., None]]] = {
    "Test a machine": {
        "devices": devices,
        "list": list_checks,
        "run": run,
        "record": record,
        "qualify": qualify,
    },
    "Judge an upgrade": {"gate": gate, "remeasure": remeasure, "ab": ab, "fleet": fleet},
    "Keep baselines": {"accept": accept, "history": history, "prune": prune},
    "Compare and monitor": {"compare": compare, "health": health, "metrics": metrics},
    "Investigate and tune": {"replay": replay, "package": package, "tune": tune},
}


class _ByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for task, names in _TASKS.items():
            with formatter.section(task):
                formatter.write_dl([(n, self.commands[n].get_short_help_str(200)) for n in names])


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    cls=_ByTask,
)
for name, command in (entry for commands in _TASKS.values() for entry in commands.items()):
    # What follows the name of a program to record is that program's own.
    app.command(name, context_settings={"allow_interspersed_args": name != "record"})(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"gpuconform {__version__}")
        raise typer.Exit


@app.callback()
def _describe(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Test CUDA and OpenCL devices, and decide whether a driver upgrade may go out.

    Exit status: 0 pass or GO, 1 failure or NO-GO, 2 bad usage or input, 3 inconclusive.
    """


def _require_text(arguments: list[str]) -> None:
    """Reports are UTF-8, and hold names and paths from the command line."""
    for argument in arguments:
        argument.encode()


def main() -> None:
    """Run a command. A fault of our own exits 3, since Python's 1 would blame the device."""
    outlast_readers()
    try:
        _require_text(sys.argv[1:])
        app(prog_name="gpuconform")
    except (GpuconformError, OSError) as error:
        print(f"gpuconform: {printable(str(error))}", file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else INCONCLUSIVE)
    except UnicodeEncodeError as error:
        print(f"gpuconform: {error.object!a} is not valid UTF-8: rename it", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except Exception:
        traceback.print_exc()
        print("gpuconform: this is a fault in gpuconform, not in a device", file=sys.stderr)
        sys.exit(INCONCLUSIVE)
