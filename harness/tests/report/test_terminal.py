import io
import shlex
from pathlib import Path

import pytest
from rich.console import Console

from gpuconform import verdict
from gpuconform.compare.comparison import compare_runs
from gpuconform.report.model import Note
from gpuconform.views import publish
from support.reports import check, gpu, report, run
from support.scenes import BROKEN, crowded_run, failure

POLICY = verdict.load_policy(None)


def printed(show, *arguments, width=80):
    console = Console(file=io.StringIO(), width=width, force_terminal=False)
    show(console, *arguments)
    return console.file.getvalue().splitlines()


def gate_lines(baseline, candidate, width=80):
    judged = verdict.gate([baseline], candidate, POLICY)
    return printed(publish.show, judged, candidate, width=width)


@pytest.mark.parametrize("width", [60, 80, 200])
def test_a_disaster_fits_one_screen_and_shows_each_kind_of_reason(width):
    after = crowded_run("580.65.06", checks=100, failures=100, slowdown=1.5)
    lines = gate_lines(crowded_run(checks=100), after, width)
    assert sum(-(-len(line) // width) for line in lines) <= 22
    text = " ".join(" ".join(lines).split())
    assert text.index("now fails") < text.index("slow") < text.index("changed: ")


def test_the_first_line_has_the_verdict_and_both_drivers_however_long_they_are():
    old, new = "570." + "1" * 60, "580." + "2" * 60
    first = gate_lines(*(run(report(gpu(driver_version=version))) for version in (old, new)))[0]
    assert first.startswith("GO")
    assert old in first
    assert new in first


def test_a_regression_comes_with_its_input_clause_and_a_command_that_the_shell_can_read():
    candidate = run(report(checks=[failure()]))
    candidate.folder = Path("it's a $folder/" + "deep/" * 30)
    lines = [line.strip() for line in gate_lines(run(report(checks=[check(BROKEN)])), candidate)]
    assert "input: count=1025" in lines
    assert "clause: CUDA Programming Guide, Thread Hierarchy" in lines
    (command,) = (line for line in lines if "gpuconform replay" in line)
    assert shlex.split(command)[2:] == [str(candidate.folder), BROKEN, "--device", "cuda-l4-0"]


def test_a_go_names_what_was_fixed_and_what_already_failed():
    before = run(report(checks=[failure("gemm.old"), failure("gemm.fixed")]))
    after = run(report(checks=[failure("gemm.old"), check("gemm.fixed"), check("gemm.new")]))
    lines = gate_lines(before, after)
    assert lines[0].startswith("GO")
    assert {"fixed: gemm.fixed", "already failing: gemm.old"} <= set(lines)


def test_many_failures_do_not_crowd_out_a_prominent_note():
    built = crowded_run(devices=2, checks=100, failures=100)
    built.info.notes = [Note(message="a GPU was not tested", prominent=True)]
    lines = printed(publish.show, verdict.judge_run(built, POLICY), built)
    assert len(lines) <= 22
    assert any("a GPU was not tested" in line for line in lines)


def test_sixteen_devices_are_compared_in_slices_that_fit():
    lines = printed(publish.print_comparison, compare_runs([crowded_run(checks=12)]))
    assert max(map(len, lines)) <= 80
    rows = [line for line in lines if line.startswith("benchmarks.gemm[float-256]")]
    assert sum(row.count("GFLOP/s") for row in rows) == 16
