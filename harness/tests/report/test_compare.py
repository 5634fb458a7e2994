import csv
import io

import pytest

from gpuconform.compare.comparison import compare_runs
from gpuconform.errors import InputError
from gpuconform.views.content.compare import comparison_document
from gpuconform.views.content.gemm_sizes import gemm_charts
from gpuconform.views.formats.spreadsheet import render_csv
from support.reports import benchmark, check, cpu, gpu, host, report, run
from support.scenes import failure, gemm

NAME = "benchmarks.gemm[large]"


def tables(*runs, against="1"):
    document = comparison_document(compare_runs(list(runs), against))
    return {table.title: table.rows for table in document.filled_tables}


def texts(rows):
    return [[cell.text for cell in row] for row in rows]


def pair(first, second):
    return run(report(gpu(0), benchmarks=[first]), report(gpu(1), benchmarks=[second]))


def csv_rows(built):
    rows = csv.reader(io.StringIO(render_csv(compare_runs([built]))))
    return {(section, item): values for section, item, _, *values in rows}


def test_differences_come_before_what_is_shared():
    first = gpu(0, readable={"Core Count": "58", "ECC Enabled": "1"})
    second = gpu(1, readable={"Core Count": "132", "ECC Enabled": "1"}, capabilities=["fp16"])
    found = tables(run(report(first), report(second)))
    differing, shared = (texts(rows) for title, rows in found.items() if "limits" in title)
    assert differing == [["Core Count", "58", "132"], ["has fp64", "yes", "no"]]
    assert ["ECC Enabled", "1"] in shared


def test_what_a_device_does_not_report_comes_after_real_differences():
    first = gpu(0, readable={"ECC Enabled": "1", "NUMA Node": "0"})
    second = gpu(1, readable={"ECC Enabled": "1", "NUMA Node": "1"})
    rows = tables(run(report(first), report(second), report(host())))
    differing = texts(rows["Capabilities and limits that differ"])
    assert differing[:2] == [["NUMA Node", "0", "1", "–"], ["ECC Enabled", "1", "1", "–"]]
    assert ["has fp64", "yes", "yes", "–"] in differing


def test_a_skip_is_no_disagreement():
    first = report(gpu(), [check("gemm.half"), check("gemm.edges"), check("gemm.cuda_only")])
    second = report(cpu(), [check("gemm.half", "skip"), failure("gemm.edges")])
    found = tables(run(first), run(second))
    assert texts(found["Checks that disagree"]) == [["gemm.edges", "pass", "fail"]]
    assert texts(found["Checks that only some devices skip"]) == [["fp64", "–", "1"]]


@pytest.mark.parametrize(
    ("against", "notes"),
    [("1", ["", "2× faster"]), ("2", ["2× slower", ""]), ("cuda-l4-1", ["2× slower", ""])],
)
def test_speeds_are_relative_to_the_chosen_device(against, notes):
    (row,) = tables(pair(gemm(512, 100), gemm(512, 200)), against=against)["Benchmarks"]
    assert [cell.note for cell in row[1:]] == notes


def test_a_shorter_duration_is_faster():
    built = pair(*(benchmark(NAME, s, unit="us", work=None, noise=0) for s in (8e-6, 2e-6)))
    cell = tables(built)["Benchmarks"][0][2]
    assert (cell.text, cell.note) == ("2 us", "4× faster")
    assert csv_rows(built)["speed", NAME] == ["1", "4"]


@pytest.mark.parametrize("other", [gemm(256, name=NAME), gemm(512, name=NAME, revision=2)])
def test_another_problem_gets_no_ratio(other):
    built = pair(gemm(512, name=NAME), other)
    assert tables(built)["Benchmarks"][0][2].note.startswith("no ratio")
    assert csv_rows(built)["speed", NAME] == ["1", ""]


def test_a_benchmark_with_a_wrong_result_has_no_figure():
    built = pair(gemm(512, name=NAME), gemm(512, name=NAME))
    built.devices[1].checks = [failure(NAME)]
    assert tables(built)["Benchmarks"][0][2].text == "–"


def test_gemm_sizes_line_up_across_devices_that_ran_different_ones():
    small = report(cpu(), benchmarks=[gemm(64, 0.5, noise=0), gemm(128, 2, noise=0)])
    large = report(gpu(), benchmarks=[gemm(128, 40, noise=0), gemm(4096, 9000, noise=0)])
    assert texts(tables(run(small, large))["GEMM rate by size"]) == [
        ["m=64", "0.5 GFLOP/s", "–"],
        ["m=128", "2 GFLOP/s", "40 GFLOP/s"],
        ["m=4096", "–", "9,000 GFLOP/s"],
    ]
    (chart,) = gemm_charts(compare_runs([run(small, large)]).measured)
    heights = [point.y for points in chart.lines.values() for point in points]
    assert "logarithmic" in chart.caption
    assert [0, *heights, 1] == sorted([0, *heights, 1])


def test_a_curve_joins_benchmarks_of_one_shape_whatever_their_names():
    skinny = gemm(256, name="benchmarks.gemm_skinny")
    skinny.parameters["n"] = 16
    measured = [gemm(128, name="benchmarks.gemm_small"), skinny, gemm(512, name=NAME)]
    rows = tables(run(report(benchmarks=measured)))["GEMM rate by size"]
    assert [row[0].text for row in rows] == ["m=128", "m=512"]


def test_history_follows_driver_versions_across_a_change_of_name():
    def on(version, outcome):
        device = cpu(driver_version=version, name=f"cpu-{version}")
        return run(report(device, [check("launch.zero", outcome)]))

    found = tables(on("10.0", "pass"), on("3.1+debian", "pass"), on("5.0", "crash"))
    history = [(row[1], row[3], row[4]) for row in texts(found["History by driver version"])]
    assert history == [("3.1+debian", "", ""), ("5.0", "1", "0"), ("10.0", "0", "1")]


def test_different_devices_have_no_history():
    runs = [run(report(gpu(0)), report(gpu(1)), report(host())), run(report(host()), runner="b")]
    assert "History by driver version" not in tables(*runs)


def test_an_unfinished_run_is_pointed_out():
    summary = comparison_document(compare_runs([run(report(), complete=False)])).summary
    assert any("did not finish" in line.text for line in summary)


def test_bad_requests_name_their_cause():
    with pytest.raises(InputError, match=r"--against h100 .* 1: cuda-l4-0"):
        compare_runs([run(report())], "h100")
    with pytest.raises(InputError, match="no device to compare"):
        compare_runs([run()])
