"""The names that stored examples hold, and those that the manual promises."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

from gpuconform.report.type_names import _members, stored_name, stored_type

HERE = Path(__file__).parent
MOVED = {
    "gpuconform.kernel.status:ClStatus": "gpuconform.backends:ClStatus",
    "gpuconform.backends.status:CuStatus": "gpuconform.backends:CuStatus",
}


@pytest.mark.parametrize("name", (HERE / "stored_names.txt").read_text().split())
def test_records_and_enums_keep_their_stored_names(name):
    """Before one of these moves, give type_names.py its stored name, and MOVED its new place."""
    kind = resolve_name(MOVED.get(name, name))
    assert stored_name(kind) == name
    assert stored_type(name, _members(kind)) is kind


def test_the_manual_lists_every_exported_name():
    page = next((HERE.parents[2] / "docs").rglob("api.md")).read_text()
    rows = re.findall(r"^\| `(gpuconform[\w.]*)` \|(.*?)\|", page, re.MULTILINE)
    assert rows
    for module, names in rows:
        assert set(re.findall(r"`(\w+)`", names)) == set(resolve_name(module).__all__), module
