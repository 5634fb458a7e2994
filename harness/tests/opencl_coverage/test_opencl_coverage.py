"""The tables are held to the headers, to the suite and to a traced run.

To trace on another driver, name it in ``TRACED_DRIVER``.
"""

import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from gpuconform.areas import SUITE_ROOT
from gpuconform.backends.opencl.signatures import SIGNATURES
from gpuconform.backends.opencl.table import FUNCTIONS, VALUES
from gpuconform_fixtures import KERNELS
from gpuconform_suite.concurrency.sub_group_calls import CALLS
from gpuconform_suite.numerics.approximate import REDUCED
from gpuconform_suite.shared.opencl_table.cases import valid_cases
from suite.snapshot import STORED
from support.drivers import POCL

HERE = Path(__file__).parent
PAGE = HERE.parents[2] / "docs" / "reference/coverage.md"
LANGUAGE_HEADER = Path("/usr/share/pocl/include/opencl-c.h")
ENTRY_POINTS, BUILT_INS = (
    tomllib.loads((HERE / f"{name}.toml").read_text()) for name in ("entry_points", "built_ins")
)
ENTRY_POINTS["checked"] |= {
    f"runtime.{'answers_of' if function.answers else 'valid_calls_of'}[{name[2:]}]": name[2:]
    for name, function in FUNCTIONS.items()
    if function.answers or valid_cases(name)
}
HEADER = ["-DCL_TARGET_OPENCL_VERSION=300", "-DCL_USE_DEPRECATED_OPENCL_1_0_APIS", "-w"]
C_TYPES = {"p": "void *", "i": "int", "u": "unsigned", "q": "cl_ulong", "z": "size_t", "v": "void"}


def checked(table):
    return [name for names in table["checked"].values() for name in names.split()]


def family(name):
    """Widths, types and rounding modes in a name do not make another built-in."""
    return re.sub(r"^(convert_|v(load|store)a?(_half)?|(read|write)_image).*", r"\1", name)


def compile_against_the_headers(*lines):
    text = "\n".join(["#include <CL/cl_ext.h>", "#include <type_traits>", *lines])
    command = ["g++", "-std=c++17", "-fsyntax-only", *HEADER, "-x", "c++", "-"]
    process = subprocess.run(command, input=text, text=True, capture_output=True)
    assert process.returncode == 0, process.stderr


def test_the_table_has_each_function_of_the_header_once():
    declared = set(
        re.findall(r"^\s*(cl[A-Z]\w+)\(", Path("/usr/include/CL/cl.h").read_text(), re.M)
    )
    listed = [f"cl{name}" for name in (*checked(ENTRY_POINTS), *ENTRY_POINTS["left_out"])]
    assert sorted(listed) == sorted(SIGNATURES)
    # Headers newer than OpenCL 3.0's have more.
    assert set(listed) == declared - {"clGetKernelSuggestedLocalWorkSize"}


def test_signatures_and_constants_are_those_of_the_headers():
    lines = [
        "template <class T> using Plain = std::conditional_t<std::is_pointer_v<T>, void *, T>;",
        "template <class R, class... P> auto plain(R (*)(P...)) -> Plain<R> (*)(Plain<P>...);",
    ]
    for name, signature in SIGNATURES.items():
        result, parameters = signature.split(" ")
        ours = f"{C_TYPES[result]} (*)({', '.join(map(C_TYPES.get, parameters))})"
        lines.append(f"static_assert(std::is_same_v<decltype(plain({name})), {ours}>);")
    lines += [f"static_assert(CL_{name} == {each.value});" for name, each in VALUES.items()]
    compile_against_the_headers(*lines)


def test_a_traced_run_makes_the_calls_in_the_table(shell):
    layer, trace = shell.folder / "libtrace.so", shell.folder / "trace"
    every = " ".join(f"X(cl{name})" for name in checked(ENTRY_POINTS))
    sources = HERE / "trace.cpp", HERE.parent / "faults" / "layer" / "layer.cpp"
    build = ["g++", "-std=c++17", "-shared", "-fPIC", f"-DENTRY_POINTS={every}", *sources]
    subprocess.run([*build, "-o", layer], check=True)
    table = ENTRY_POINTS["checked"]
    areas = [f"--only={area}" for area in {name.partition(".")[0] for name in table}]
    variables = {"OPENCL_LAYERS": str(layer), "FAULTS": "trace", "TRACE": str(trace)}
    variables["OCL_ICD_VENDORS"] = os.environ.get("TRACED_DRIVER", POCL)
    selection = "--device", "opencl", *areas, "-k", " or ".join(table)
    process = shell("run", *selection, "--out", "run", **variables)
    assert process.returncode == 0, process.stdout

    results, called = shell.load().devices[0].checks, set(trace.read_text().split())
    excused = set()
    for check, names in table.items():
        outcomes = {result.outcome for result in results if result.id.startswith(check)}
        assert outcomes, f"there is no check {check}"
        if outcomes == {"skip"}:
            excused.update(names.split())
    assert {name for name in checked(ENTRY_POINTS) if f"cl{name}" not in called} <= excused
    assert len(excused) <= 8


@pytest.mark.skipif(not LANGUAGE_HEADER.exists(), reason="needs the package pocl-opencl-icd")
def test_the_table_has_each_built_in_of_the_header_once():
    names = re.findall(r"__ovld\b[^;(]*?\b([a-z]\w+)\s*\(", LANGUAGE_HEADER.read_text())
    declared = {family(name) for name in names if not name.startswith(("intel_", "amd_", "arm_"))}
    listed = [*checked(BUILT_INS), *BUILT_INS["left_out"]]
    assert sorted(listed) == sorted(declared | set(BUILT_INS["of_the_compiler"].split()))


def words_of(area):
    """Return the words of an area's checks and kernels, and the names that those put together."""
    files = [
        *(SUITE_ROOT / area).rglob("*.py"),
        *(KERNELS / area).glob("*"),
        STORED / f"{area}.txt",
    ]
    texts = [path.read_text() for path in files if path.is_file()]
    if area == "concurrency":
        texts += [call.code for calls in CALLS.values() for call in calls]
    if area == "numerics":
        texts += [operation.body for operation in REDUCED]
    if area == "runtime":
        pipes = ["cpp", "-P", "-w", KERNELS / area / "pipes.ocl"]
        texts.append(subprocess.check_output(pipes, text=True))
    return set(map(family, re.findall(r"\w+", " ".join(texts))))


@pytest.mark.parametrize("area", BUILT_INS["checked"])
def test_an_area_uses_the_built_ins_in_the_table(area):
    assert set(BUILT_INS["checked"][area].split()) - words_of(area) == set()


@pytest.mark.parametrize("table", [ENTRY_POINTS, BUILT_INS], ids=["entry_points", "built_ins"])
def test_the_manual_gives_the_share_and_what_is_left_out(table):
    count, page = len(checked(table)), PAGE.read_text()
    total = count + len(table["left_out"])
    assert count / total >= 0.95
    assert f"| {count} of {total} | {count / total:.0%} |" in page
    assert [name for name in table["left_out"] if f"{name}`" not in page] == []
