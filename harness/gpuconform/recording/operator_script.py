"""One recorded call of an operator as a script for the vendor, which needs only PyTorch."""

import base64
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from gpuconform.custom.recordings import DATA, by_check_id, load_recordings
from gpuconform.errors import write_error
from gpuconform.recording.operators import SITE
from gpuconform.report.model import CheckResult

_HEAD = '''"""Repeats one call of a PyTorch operator that failed in gpuconform.

Usage: python SCRIPT. It exits 1, or crashes, if the fault shows; 0 if it does not; and 2 if it
cannot get that far.
"""
from __future__ import annotations

import base64, os, sys, tempfile

sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
calls = sys.modules[__name__]
'''
_TAIL = """
print("The failure was:", FAILURE, flush=True)
with tempfile.TemporaryDirectory() as folder, torch.no_grad():
    for digest, packed in DATA.items():
        Path(folder, digest).write_bytes(base64.b85decode(packed))
    replay = Replay(json.loads(CALL), folder)
    torch.zeros(1, device=json.loads(CALL)["device"].replace("hip", "cuda"))
    try:
        found = replay.check()
    except RuntimeError as error:
        found = {"raised": str(error)}
status = 2 if "unjudged" in found else int(bool(found))
print(found, ["not reproduced", "REPRODUCED", "not judged"][status], sep="\\n")
sys.exit(status)
"""
_OWN_IMPORTS = re.compile(r"^from (__future__|\.) import .*\n", re.MULTILINE)


def write_script(custom: Iterable[str], result: CheckResult, script: Path) -> None:
    """The script holds the very code that judges the call in a run."""
    name = result.id.partition("[")[2].removesuffix("]")
    recording, call = by_check_id(load_recordings(custom))[name]
    files = (recording.folder / DATA / digest for digest in sorted(call.digests()))
    values = {
        "FAILURE": result.message,
        "CALL": msgspec.json.encode(call).decode(),
        "DATA": {file.name: base64.b85encode(file.read_bytes()) for file in files},
    }
    modules = (SITE / "gpuconform_torch" / name for name in ("calls.py", "replaying.py"))
    parts = [_OWN_IMPORTS.sub("", module.read_text(encoding="utf-8")) for module in modules]
    parts += [f"{name} = {value!r}" for name, value in values.items()]
    try:
        script.write_text("\n".join([_HEAD, *parts, _TAIL]), encoding="utf-8")
    except OSError as error:
        raise write_error(f"cannot write {script}", error) from None
