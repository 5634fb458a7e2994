"""An existing pytest suite, through the real command line, on two devices."""

import json
import re
import shlex
import textwrap

import pytest

from gpuconform import verdict
from support.commands import Shell

TOKEN = "tok-9f27c1e04b6d48a3b5e2"
FILES = {
    "pytest.ini": """
        [pytest]
        addopts = -n auto
        python_functions = test_ check_
        filterwarnings = error
    """,
    "ruff.toml": "line-length = 100",
    "conftest.py": """
        import os, pytest
        def pytest_addoption(parser): parser.addoption("--device", default="theirs")
        @pytest.fixture
        def broken(): return bool(os.environ.get("BROKEN"))
    """,
    "a/helpers.py": "ANSWER = 42",
    "a/test_same.py": """
        import os, unittest, pytest, pyopencl
        from helpers import ANSWER
        def test_name(request): assert request.config.option.device == "theirs"
        def check_answer(record_property):
            record_property("answer", ANSWER)
            record_property("opaque", object)
        def test_where(record_property):
            record_property("name", pyopencl.create_some_context(False).devices[0].name)
        def test_raises(broken):
            if broken: raise RuntimeError("CUDA error: misaligned address")
        def test_skips(broken):
            if broken: pytest.skip("no GPU")
        def test_secret(broken): assert not broken or os.environ.get("CI_JOB_TOKEN") == "other"
        def test_log(broken):
            source = "#error " + os.environ["CI_JOB_TOKEN"]
            if broken: pyopencl.Program(pyopencl.create_some_context(False), source).build()
        @pytest.mark.xfail
        def test_expected(): 1 / 0
        class Old(unittest.TestCase):
            def test_style(self): self.assertIsNone(os.environ.get("BROKEN"))
    """,
    "b/test_same.py": """
        def test_name(): pass
        def test_speed(benchmark): assert benchmark.pedantic(sum, [range(1000)], rounds=300)
    """,
    "b/test_whole.py": """
        import os, pytest
        if os.environ.get("BROKEN"): pytest.skip("no GPU", allow_module_level=True)
        def test_in_file(): pass
    """,
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("own_suite"))
    shell.variables |= {"CI_JOB_TOKEN": TOKEN, "POCL_DEVICES": "basic pthread"}
    for name, text in FILES.items():
        (path := shell.folder / "suite" / name).parent.mkdir(exist_ok=True, parents=True)
        path.write_text(textwrap.dedent(text))
    run = "run", "--profile", "smoke", "--only", "custom", "-k", "not example"
    old = shell(*run, "--custom", "suite", "--out", "old")
    assert old.returncode == 0, old.stdout
    shell.new = shell(
        *run, "--baseline", "old", "--out", "new", "--device", "opencl-pocl-cpu0", BROKEN="1"
    )
    return shell


def test_it_is_collected_as_by_pytest(runs):
    outcomes = {name: result.outcome for name, result in runs.results("old").items()}
    assert outcomes.pop("expected") == "skip"
    assert set(outcomes.values()) == {"pass"}
    assert {"a.test_same.name", "b.test_same.name", "check_answer", "Old.style"} <= outcomes.keys()
    assert runs.results("old")["check_answer"].details["answer"] == 42
    assert '<property name="answer" value="42"' in (runs.folder / "old/junit.xml").read_text()


def test_each_runs_on_the_device_that_it_is_credited_to(runs):
    credited = {
        report.device.name: check.details["name"]
        for report in runs.load("old").devices
        for check in report.checks
        if check.id == "custom.where"
    }
    assert len(credited) == 2
    assert list(credited) == list(credited.values())


def test_the_standard_benchmark_fixture_is_measured_for_the_gate(runs):
    (benchmark,) = runs.load("old").devices[0].benchmarks
    assert (benchmark.id, benchmark.primary) == ("custom.speed", True)
    assert len(benchmark.samples[0]) == 100
    assert 1e-7 < min(benchmark.samples[0]) < 1e-2


def test_an_exception_and_a_new_skip_are_no_go(runs):
    assert runs.new.returncode == 1
    assert "Took over --custom" in runs.new.stdout
    reasons = json.loads((runs.folder / "new/gate.json").read_text())["reasons"]
    no_go = {r["subject"].partition(".")[2]: r["code"] for r in reasons if r["effect"] == "no-go"}
    regressed = dict.fromkeys(["raises", "secret", "log", "Old.style"], "check-regressed")
    assert no_go == regressed | dict.fromkeys(["skips", "in_file"], "check-now-skipped")


def test_a_token_is_in_no_report(runs):
    stored = b"".join(path.read_bytes() for path in (runs.folder / "new").rglob("*.*"))
    assert not re.search(f"{TOKEN[:10]}|{TOKEN[-10:]}", stored.decode() + runs.new.stdout)
    assert "***" in runs.results("new")["secret"].message
    assert "***" in runs.results("new")["log"].message


def test_the_printed_replay_command_works(runs):
    printed = re.search(r"gpuconform (replay new custom.raises .*)", runs.new.stdout)
    replay = runs(*shlex.split(printed[1]), BROKEN="1")
    assert (replay.returncode, "misaligned address" in replay.stdout) == (1, True)


def test_a_crash_during_import_is_the_suites_and_fails_each_test_of_the_baseline(shell, runs):
    assert shell(*shell.own_checks("os.abort()")).returncode == 1
    crash = shell.results()["import[suite]"]
    assert crash.signature.status == "SIGABRT"
    candidate = runs.load("new")
    candidate.devices[0].checks = [crash]
    reasons = verdict.gate([runs.load("old")], candidate, verdict.Policy()).reasons
    assert ("custom.where", "check-regressed") in {(r.subject, r.code) for r in reasons}
