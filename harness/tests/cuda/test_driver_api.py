"""The CUDA checks of `runtime`, `images` and cuBLASLt over the stand-in, and what they cover."""

import re
from importlib import metadata
from pathlib import Path

import pytest

from gpuconform.areas import SUITE_ROOT

ROOT = Path(__file__).parents[3]
HEADER = metadata.distribution("nvidia-cuda-runtime").locate_file("nvidia/cu13/include/cuda.h")
PAGE = ROOT / "docs" / "reference/coverage-cuda.md"
CHECKS = ["images", "runtime", "libraries/test_cublas_lt.py"]
KERNELS = "advance weigh k meet gather pass_round sample_float32 exchange_4 print_formats print_ids"
WITHOUT_KERNELS = "cuda_array|descriptors|statuses|copies_without|pitched_memory_is|pointer_tells"


@pytest.fixture(scope="module")
def sound(traced):
    return traced("--profile", "full", *CHECKS)


def test_every_check_passes(sound):
    assert len(sound["outcomes"]) > 100
    assert {
        name: why for name, (ended, why) in sound["outcomes"].items() if ended != "passed"
    } == {}


def test_checks_fail_where_kernels_are_lost(traced):
    faults = {f"STANDIN_FAULT_{kernel}": "lost" for kernel in KERNELS.split()}
    outcomes = traced("--profile", "smoke", *CHECKS, STANDIN_WRONG_ALGORITHM="2", **faults)[
        "outcomes"
    ]
    with_kernels = {n: each for n, each in outcomes.items() if not re.search(WITHOUT_KERNELS, n)}
    assert len(with_kernels) > 25
    assert {n: why for n, (_, why) in with_kernels.items() if "Nonconformance" not in why} == {}


def groups_of_the_header():
    _, *parts = re.split(r"\\defgroup CUDA_\w+ (.*)", Path(HEADER).read_text())
    groups = {}
    for title, text in zip(parts[::2], parts[1::2], strict=True):
        declared = re.findall(
            r"CUresult CUDAAPI\s+(cu\w+?)(?:_v\d)?\s*\(", text.partition("@} */")[0]
        )
        if declared:
            title = title.strip().replace("[DEPRECATED]", "(deprecated)")
            groups[title.replace("Managment", "Management")] = set(declared)
    return groups


def rows_of_the_page():
    rows = re.findall(
        r"^\| (.+?) \| (\d+) of (\d+) \|(.*)\|(.*)\|$", PAGE.read_text(), re.MULTILINE
    )
    return [(title, int(n), int(of), names, why.strip()) for title, n, of, names, why in rows]


def test_table_has_each_group_of_the_header():
    groups, rows = groups_of_the_header(), rows_of_the_page()
    assert [(title, total) for title, _, total, *_ in rows] == [
        (title, len(functions)) for title, functions in groups.items()
    ]
    for title, called, total, names, reason in rows:
        assert len(set(re.findall(r"cu\w+", names)) & groups[title]) == called == names.count("`cu")
        assert bool(reason) == (called < total), title
    called, total = (sum(row[column] for row in rows) for column in (1, 2))
    assert f"{called} of the {total} functions ({called / total:.0%})" in PAGE.read_text()
    assert f"{sum(row[1] > 0 for row in rows)} of its {len(rows)} groups" in PAGE.read_text()


def test_table_lists_the_calls_that_are_made(sound):
    listed = dict(re.findall(r"`(cu\w+)`(†?)", "".join(row[3] for row in rows_of_the_page())))
    traced = {name for name in sound["calls"] if name.startswith("cu")}
    assert {name for name, mark in listed.items() if not mark} == traced
    folders = SUITE_ROOT, ROOT / "harness" / "gpuconform" / "backends"
    source = "".join(path.read_text() for folder in folders for path in folder.rglob("*.py"))
    assert [
        name for name in listed.keys() - traced if not re.search(rf'[".]{name}["(]', source)
    ] == []
