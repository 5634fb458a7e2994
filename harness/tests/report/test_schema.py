import json
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator, ValidationError

from gpuconform import verdict
from gpuconform.report.schema import write_schemas
from gpuconform.views import publish
from support.scenes import hostile_run, publish_all, save_fleet

ROOT = Path(__file__).parents[3]
PUBLISHED = ROOT / "docs/schema"
REFERENCES = sorted(path.parent for path in ROOT.glob("reports/reference/**/run.json"))


def validate(schema, document):
    published = json.loads((PUBLISHED / f"{schema}.schema.json").read_text())
    Draft202012Validator.check_schema(published)
    Draft202012Validator(published).validate(document)


def validate_run(folder):
    validate("run", json.loads((folder / "run.json").read_text()))
    devices = list(folder.glob("devices/*.json"))
    assert devices
    for path in devices:
        validate("device", json.loads(path.read_text()))


def test_the_published_schemas_are_current(tmp_path):
    write_schemas(tmp_path)
    fresh, published = ({p.name: p.read_text() for p in f.iterdir()} for f in (tmp_path, PUBLISHED))
    assert published == fresh, "run `python -m gpuconform.report.schema docs/schema`"


def test_a_real_run_validates(tmp_path):
    selection = ["--device", "host", "--only", "launch", "--profile", "smoke"]
    command = [sys.executable, "-m", "gpuconform", "run", *selection, "--out", tmp_path]
    subprocess.run(command, check=True)
    validate_run(tmp_path)


@pytest.mark.parametrize("folder", REFERENCES, ids=lambda folder: folder.name)
def test_the_reference_reports_validate(folder):
    validate_run(folder)


def test_a_failed_run_and_its_gate_validate(tmp_path):
    validate_run(publish_all(hostile_run(broken=False), hostile_run(), tmp_path))
    validate("gate", json.loads((tmp_path / "gate.json").read_text()))


def test_a_fleet_verdict_validates(tmp_path):
    folders = save_fleet(tmp_path / "old", "1.0"), save_fleet(tmp_path / "new", "2.0", slowdown=2)
    judged = verdict.judge_fleet(*folders, verdict.load_policy(None))
    validate("fleet", json.loads(publish.verdict_json(judged)))


def test_an_unknown_outcome_does_not_validate(tmp_path):
    (path,) = publish_all(hostile_run(), hostile_run(), tmp_path).glob("devices/*.json")
    document = json.loads(path.read_text())
    document["checks"][0]["outcome"] = "fine"
    with pytest.raises(ValidationError, match="fine"):
        validate("device", document)
