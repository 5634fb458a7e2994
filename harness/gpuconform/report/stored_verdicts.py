"""Reading the JSON that ``gate``, ``fleet`` and ``health`` write."""

from pathlib import Path

import msgspec

from gpuconform.report.health import HealthVerdict
from gpuconform.report.model import FORMAT
from gpuconform.report.store import ReportError
from gpuconform.report.verdict import FleetVerdict, GateVerdict

StoredVerdict = GateVerdict | FleetVerdict | HealthVerdict
_BY_OWN_KEY: dict[str, type[StoredVerdict]] = {
    "candidate": GateVerdict,
    "groups": FleetVerdict,
    "lags": HealthVerdict,
}


def load_verdict(path: Path) -> StoredVerdict:
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=dict)
        for key, kind in _BY_OWN_KEY.items():
            if key in stored and stored.get("format") == FORMAT:
                return msgspec.convert(stored, kind)
        cause = f"it is not what gate, fleet or health write in format {FORMAT}"
    except OSError as error:
        raise ReportError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        cause = str(error)
    raise ReportError(f"{path} is not a verdict: {cause}")
