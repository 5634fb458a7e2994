"""The JSON Schema of what is stored. ``python -m gpuconform.report.schema DIR`` writes it."""

import json
import sys
from pathlib import Path

import msgspec

from gpuconform.report.model import DeviceReport, RunInfo
from gpuconform.report.standings import Standings
from gpuconform.report.verdict import FleetVerdict, GateVerdict, HealthVerdict

_MODELS = {
    "run": RunInfo,
    "device": DeviceReport,
    "gate": GateVerdict,
    "fleet": FleetVerdict,
    "health": HealthVerdict,
    "compare": Standings,
}
_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def write_schemas(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, model in _MODELS.items():
        text = json.dumps(_DIALECT | msgspec.json.schema(model), indent=2)
        (folder / f"{name}.schema.json").write_text(f"{text}\n")


if __name__ == "__main__":
    write_schemas(Path(sys.argv[1]))
