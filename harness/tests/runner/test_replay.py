"""A stored failure repeats on any driver, and exports as a script that needs none of our code."""

import io
import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

from gpuconform.backends.transcript import Complaint, Transcript
from gpuconform.report.store import load_run
from gpuconform.runner.replay.package import Packer
from gpuconform.verdict import Policy, judge_run
from support import cuda_standin, reports
from support.commands import Shell

# On OpenCL, the build flag in FAULTY plays the bad driver.
CHECKS = '''
    SOURCE = Source("""
        #if !defined(SLIP) && !defined(__CUDACC__)
        #define SLIP 0
        #elif !defined(SLIP)
        #define SLIP 1
        #endif
        KERNEL void scale(GLOBAL float *out, GLOBAL const float *in, float by) {
            size_t i = get_global_id(0);
            out[i] = in[i] * by + (i == 5 ? SLIP : 0);
        }""")

    @given(by=st.floats(2, 3, width=32))
    def test_scale(device, by):
        values, out = np.arange(64, dtype=np.float32), Guarded(device, np.float32, 64)
        kernel = device.kernel(SOURCE, "scale")
        kernel.launch_over(64, out.buffer, device.upload(values), np.float32(by))
        device.kernel(Source("KERNEL void unrelated() {}"), "unrelated").launch_over(1)
        assert_within(out.read(), values * float(by), 1e-4, "the products")

    def test_refusal(device):
        with refused_with():
            device.kernel(Source("#ifndef SLIP\\n#error\\n#endif\\nKERNEL void k() {}"), "k")
'''
FAULTY = {"POCL_EXTRA_BUILD_FLAGS": "-DSLIP=1"}
OWN = ("--custom", "test_own.py")


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("replay"))
    assert shell(*shell.own_checks(CHECKS, "opencl"), **FAULTY).returncode == 1
    return shell


def run_script(shell, name, **variables):
    script = shell.folder / name
    assert "import gpuconform" not in script.read_text()
    environment = {**os.environ, **shell.variables, "POCL_KERNEL_CACHE": "0", **variables}
    process = subprocess.run(
        [sys.executable, script], env=environment, capture_output=True, text=True
    )
    assert "Traceback" not in process.stderr, process.stderr
    return process.returncode, process.stdout.splitlines()[-1]


def test_a_sound_driver_passes_the_stored_inputs(failed):
    process = failed("replay", "run", *OWN)
    assert process.returncode == 0
    assert "input: by=2.0" in process.stdout


@pytest.mark.parametrize("check", ["scale", "refusal"])
def test_the_script_tells_the_faulty_driver_from_a_sound_one(failed, check):
    process = failed("replay", "run", f"custom.{check}", *OWN, "--export", f"{check}.py", **FAULTY)
    assert process.returncode == 1
    assert run_script(failed, f"{check}.py", **FAULTY) == (1, "REPRODUCED")
    assert run_script(failed, f"{check}.py") == (0, "not reproduced")
    script, report = ((failed.folder / f"{check}.{end}").read_text() for end in ("py", "md"))
    assert "unrelated" not in script
    assert script.count("\n") < 130
    assert ("out_buffer" in script) == (check == "scale")
    assert all(f"\n{fact}:" in report for fact in ("Driver", "Last good driver", "Expected", "Got"))


def test_a_script_asks_only_the_question_that_was_answered_wrongly():
    transcript = Transcript(file := io.StringIO())
    for name, answer in {"wrong": 64, "unrelated": 640}.items():
        transcript.question(answer.to_bytes(8, sys.byteorder), f"ask_{name}()")
    transcript.finish(None, Complaint(actual="64"))
    assert file.getvalue() == "ask_wrong()\nconclude(not answers_differ)\n"


def test_a_failure_found_on_opencl_replays_and_exports_on_cuda(failed):
    cuda = cuda_standin.environment(failed.folder)
    arguments = ["custom.scale", *OWN, "--device", "cuda", "--export", "on_cuda.py"]
    assert failed("replay", "run", *arguments, **cuda).returncode == 1
    assert run_script(failed, "on_cuda.py", **cuda) == (1, "REPRODUCED")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["custom.other"], "no failure of custom.other"), (["--custom", "gone.py"], "gone.py")],
)
def test_what_cannot_be_replayed_is_named(failed, arguments, cause):
    process = failed("replay", "run", *arguments)
    assert process.returncode == 2
    assert cause in process.stdout


def test_replay_says_when_it_cannot_use_the_stored_input(shell):
    source = """
        class Opaque: pass

        @given(value=st.builds(Opaque))
        def test_wrong(value): assert_equal(1, 2, "one")
    """
    assert shell(*shell.own_checks(source)).returncode == 1
    replay = shell("replay", "run", "--custom", "test_own.py")
    assert (replay.returncode, "the stored input was not used" in replay.stdout) == (1, True)


def test_each_script_of_a_package_tells_the_drivers_apart(failed):
    good = ("--good-env", "POCL_EXTRA_BUILD_FLAGS=")
    process = failed("package", "run", "--out", "package", *good, **FAULTY)
    assert "2 reports, 2 scripts" in process.stdout
    assert "read it before you send it" in process.stdout
    for script in failed.folder.glob("package/*/reproduce.py"):
        assert run_script(failed, script, **FAULTY) == (1, "REPRODUCED")
        assert "To reproduce" in script.with_name("report.md").read_text()


def test_a_script_that_also_blames_the_good_driver_is_not_handed_over(failed):
    same = ("--good-env", "POCL_EXTRA_BUILD_FLAGS=-DSLIP=1")
    process = failed("replay", "run", "custom.refusal", "--export", "unsure.py", *same, **FAULTY)
    assert "also found a fault on the driver of --good-env" in process.stdout
    assert not (failed.folder / "unsure.py").exists()


def test_a_lowered_limit_gets_a_script(shell):
    arguments = shell.own_checks("def test_nothing(device): pass", "opencl")[:-2]
    lower = {"POCL_MAX_WORK_GROUP_SIZE": "512"}
    assert shell(*arguments, "--out", "old").returncode == 0
    assert shell(*arguments, "--out", "new", "--baseline", "old", **lower).returncode == 1
    good = ("--good-env", "POCL_MAX_WORK_GROUP_SIZE=4096")
    process = shell("package", "new", "--out", "package", *good, **lower)
    assert "1 report, 1 script" in process.stdout, process.stdout


def test_a_script_that_tests_nothing_is_not_handed_over(shell):
    source = "def test_elsewhere(device): device.upload(np.zeros(4)); assert False"
    assert shell(*shell.own_checks(source, "opencl")).returncode == 1
    process = shell("replay", "run", "--export", "bug.py")
    assert (process.returncode, "no script" in process.stdout) == (1, True)
    assert not (shell.folder / "bug.py").exists()


def test_a_stored_failure_goes_out_without_its_machines_log(tmp_path):
    crash = reports.check(outcome="crash", stderr="private")
    built = reports.run(reports.report(checks=[crash], died="private"), runner="private")
    cause = judge_run(built, Policy()).causes[-1]
    replayer = Mock(is_disruptive=False, objections=[])
    (item,) = Packer(built, None, replayer).pack([cause], tmp_path)
    assert load_run(item.folder / "failure").devices[0].checks[0].outcome == "crash"
    assert not any("private" in path.read_text() for path in tmp_path.rglob("*.*"))


def test_a_command_gets_a_report_and_no_script(shell):
    (shell.folder / "own.toml").write_text('[[command]]\nname = "ours"\nargv = ["false"]\n')
    selection = ("--device", "opencl", "--only", "custom", "--custom", "own.toml", "-k", "ours")
    assert shell("run", "--profile", "smoke", *selection, "--out", "run").returncode == 1
    refused = shell("replay", "run", "--export", "bug.py")
    assert (refused.returncode, "cannot be exported" in refused.stdout) == (2, True)
    assert "1 report, 0 scripts" in shell("package", "run", "--out", "package").stdout
