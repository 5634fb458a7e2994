"""Nothing that was released is lost. CONTRIBUTING.md says how the stored API is made."""

import dataclasses
import lzma
from enum import Enum
from pathlib import Path
from pkgutil import resolve_name

import griffe
import pytest

from gpuconform.report.type_names import stored_name

HERE = Path(__file__).parent
HARNESS = HERE.parents[1]
# A constant may change its value: a list of areas grows.
HARMLESS = griffe.BreakageKind.ATTRIBUTE_CHANGED_VALUE


@pytest.fixture(scope="module")
def released():
    package = griffe.Module.from_json(lzma.decompress((HERE / "api.json.xz").read_bytes()).decode())
    griffe.ModulesCollection().set_member("gpuconform", package)
    return package


def breakages(released, folder):
    found = griffe.find_breaking_changes(released, griffe.load("gpuconform", search_paths=[folder]))
    return [f"{each.obj.path}: {each.kind.value}" for each in found if each.kind is not HARMLESS]


def classes(module):
    for member in module.members.values():
        if not member.is_alias and member.is_public:
            yield from classes(member) if member.is_module else [member] * member.is_class


def test_no_name_or_argument_is_lost(released):
    assert breakages(released, HARNESS) == []


def test_a_lost_name_or_argument_would_be_seen(released, tmp_path):
    (tmp_path / "gpuconform" / "verdict").mkdir(parents=True)
    for name in ("__init__", "verdict/__init__"):
        (tmp_path / "gpuconform" / f"{name}.py").touch()
    (tmp_path / "gpuconform/verdict/student.py").write_text("def t_quantile(tail): ...")
    assert {
        "gpuconform.errors: Public object was removed",
        "gpuconform.verdict.student.t_quantile: Parameter was removed",
    } <= set(breakages(released, tmp_path))


def test_records_and_enums_keep_their_stored_names(released):
    packages = ("device", "kernel", "loader", "gemm", "rnn", "backends.status")
    names = [
        f"{c.module.path}:{c.name}" for package in packages for c in classes(released[package])
    ]
    kinds = {name: resolve_name(name) for name in names}
    stored = {
        n: k for n, k in kinds.items() if dataclasses.is_dataclass(k) or issubclass(k, Enum | tuple)
    }
    assert len(stored) > 50
    assert [name for name, kind in stored.items() if stored_name(kind) != name] == []


def test_the_manual_lists_every_exported_name():
    page = (HARNESS.parent / "docs" / "api.md").read_text()
    rows = [line.split("|")[1:3] for line in page.splitlines() if line.startswith("| `gpuconform")]
    assert rows
    for module, names in rows:
        listed = {name.strip(" `") for name in names.split(",")}
        assert listed == set(resolve_name(module.strip(" `")).__all__), module
