"""What commit 7bab8de stored opens whole, and still serves as a baseline."""

import tarfile
from pathlib import Path

import msgspec
import pytest

from gpuconform.custom import load_manifests
from gpuconform.gemm.library import load_library
from gpuconform.report.model import MISSING_IN_WORDS
from gpuconform.report.store import load_run
from gpuconform.report.values import decode
from gpuconform.verdict import Policy, gate, load_policy
from gpuconform_suite.shared.rnn import cases  # noqa: F401 - its classes have moved since


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Standard runs of PoCL 3.1 and 5.0, the manual's policies, a manifest and the libraries."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("files.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("name", ["pocl-3.1", "pocl-5.0"])
def test_reports_open_whole(stored, name):
    for report in load_run(stored / name).devices:
        text = (stored / name / "devices" / f"{report.device.id}.json").read_bytes()
        opened, written = map(msgspec.json.decode, (msgspec.json.encode(report), text))
        for now, then in zip(opened.pop("checks"), written.pop("checks"), strict=True):
            if now.get("missing") != then.get("missing"):
                assert MISSING_IN_WORDS[now["missing"]] == then.pop("missing")
            assert now.items() >= then.items()
        assert opened == written


def test_they_gate_as_they_did(stored):
    verdict = gate([load_run(stored / "pocl-3.1")], load_run(stored / "pocl-5.0"), Policy())
    regressed = {reason.subject for reason in verdict.reasons if reason.code == "check-regressed"}
    assert "arguments.local_memory_query_counts_arguments" in regressed


def test_todays_properties_draw_the_stored_examples(stored, shell):
    """One property for each type that the suite stores, among those that no limit shapes."""
    chosen = [
        "box_of_any_shape[read]",
        "copy_at_any_size[write]",
        "one_stream_runs_in_order",
        "arguments_persist_across_launches",
        "generated_structs_arrive",
        "integers_are_exact[tiled-float]",
        "random_struct_calls",
        "step_is_within_bounds[lstm_next-float32]",
        "sequence_is_within_bounds[gru-float32]",
        "library_slots_are_tried_in_order",
    ]
    shell("run", "-k", " or ".join(chosen), "--out", "run")

    def examples(run):
        results = ((report.device.backend, c) for report in run.devices for c in report.checks)
        return {(backend, c.id, c.revision): c.examples for backend, c in results if c.examples}

    baseline, today = load_run(stored / "pocl-3.1"), examples(shell.load())
    assert len(today) >= len(chosen)
    then = {key[:2]: value for key, value in examples(baseline).items()}
    assert {key: value for key, value in today.items() if then[key[:2]] != value} == {}
    codes = {reason.code for reason in gate([baseline], shell.load(), Policy()).reasons}
    assert "examples-differ" not in codes


def test_a_counterexample_of_a_moved_class_is_rebuilt():
    fields = {"width": 5, "features": 3, "batch": 2, "steps": 1, "from_rest": True, "seed": 0}
    name = "gpuconform_suite.rnn.cases:SequenceCase"
    assert decode({"$": "record", "type": name, "fields": fields})._asdict() == fields


def test_policies_manifests_and_libraries_open(stored):
    policies = [load_policy(path) for path in sorted(stored.glob("policies/*.toml"))]
    assert [len(policy.waivers) for policy in policies] == [1, 1]
    assert len(load_manifests([stored / "custom" / "example.toml"])) == 4
    libraries = [load_library(folder) for folder in stored.glob("libraries/*")]
    assert len(libraries) == 5
    assert all(library.content.solutions for library in libraries)
