"""``health``, ``metrics``, and the flags of ``fleet`` and ``compare``, from the command line."""

import json
from xml.etree import ElementTree

import pytest
from jsonschema import validate
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from typer.testing import CliRunner

from gpuconform.cli import app
from gpuconform.errors import InputError
from gpuconform.report.schema import write_schemas
from gpuconform.report.text import one_line
from support.reports import report, run, save
from support.scenes import HOSTILE, gemm, hostile_run, save_fleet


@pytest.fixture(autouse=True)
def _fleets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_fleet(tmp_path / "old", "1.0")
    save_fleet(tmp_path / "new", "2.0", runners=2)
    save(run(report(benchmarks=[gemm(512, 30)]), runner=HOSTILE), tmp_path / "slow")


def gpuconform(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def conforming(text, name, folder):
    write_schemas(folder)
    validate(document := json.loads(text), json.loads((folder / f"{name}.schema.json").read_text()))
    return document


def samples(text):
    found = text_string_to_metric_families(text)
    return [sample for family in found for sample in family.samples]


def test_health_exits_as_it_judges_and_writes_the_usual_files(tmp_path):
    assert gpuconform("health old").stdout.startswith("PASS: 4 devices on 4 runners healthy")
    assert gpuconform("health slow").exit_code == 3
    done = gpuconform("health old slow/run.json --json --out out")
    assert done.exit_code == 1
    (lag,) = conforming(done.stdout, "health", tmp_path)["lags"]
    assert (lag["runner"], lag["ratio"]) == (HOSTILE, pytest.approx(100 / 30, rel=0.02))
    assert ElementTree.parse("out/health.xml").find(".//failure") is not None
    for name in ("health.md", "health.html"):
        assert "&lt;script&gt;alert" in (tmp_path / "out" / name).read_text()


def test_suggested_floors_are_a_policy(tmp_path):
    (tmp_path / "floors.toml").write_text(gpuconform("health old --suggest").stdout)
    assert gpuconform("health new/runner-0 --policy floors.toml").exit_code == 0
    assert gpuconform("health slow --policy floors.toml").exit_code == 1


@pytest.mark.parametrize(
    ("flags", "status"), [("", 3), ("--runner runner-0,runner-1", 0), ("--autoscaled", 0)]
)
def test_fleet_takes_a_canary_and_changing_names(flags, status):
    assert gpuconform(f"fleet old new {flags}").exit_code == status


def test_compare_takes_folders_and_prints_a_screen_or_everything_or_json(tmp_path):
    assert "Benchmarks" not in gpuconform("compare old new").stdout
    assert "Benchmarks" in gpuconform("compare old new --all").stdout
    found = conforming(gpuconform("compare old slow --json").stdout, "compare", tmp_path)
    assert [device["folder"] for device in found["devices"]][-2:] == ["old/runner-3", "slow"]
    assert found["odd_one_out"]["device"] == 5


def test_compare_refuses_a_whole_fleet_before_reading_it(tmp_path):
    for number in range(101):
        (tmp_path / f"many/{number}").mkdir(parents=True)
        (tmp_path / f"many/{number}/run.json").touch()
    with pytest.raises(InputError, match="101 runs"):
        gpuconform("compare many")


def test_metrics_give_each_verdict_and_benchmark_once(tmp_path):
    gpuconform("gate old/runner-0 new/runner-0 --out out")
    gpuconform("fleet old new --out out")
    gpuconform("health old slow --out out")
    gpuconform("metrics old new out/gate.json out/fleet.json out/health.json --out all.prom")
    found = samples((tmp_path / "all.prom").read_text())
    reached = {
        s.labels["command"]: s.labels["decision"]
        for s in found
        if s.name == "gpuconform_verdict" and s.value
    }
    assert reached == {"run": "GO", "gate": "GO", "fleet": "INCONCLUSIVE", "health": "NO-GO"}
    rates = [s.value for s in found if s.name == "gpuconform_benchmark_rate"]
    assert rates == pytest.approx([100] * 4, rel=0.02)


def test_text_stays_a_label(tmp_path):
    save(hostile_run(), tmp_path / "hostile")
    found = samples(gpuconform("metrics hostile").stdout)
    assert {sample.labels["runner"] for sample in found} == {one_line(HOSTILE)}


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', '{"format": 1, "groups": 3}'])
def test_metrics_refuse_what_is_no_verdict(tmp_path, text):
    (tmp_path / "some.json").write_text(text)
    with pytest.raises(InputError, match=r"some\.json is not a verdict"):
        gpuconform("metrics some.json")
