"""Source text, names and build options, as people and code generators write them."""

from pathlib import Path

import numpy as np
import pytest

from gpuconform.backends import ClStatus
from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import Handle
from gpuconform.checks import (
    FULL,
    STANDARD,
    OpenCLDevice,
    assert_equal,
    clause,
    invalid_input,
    made_of,
    observe,
    refused_with,
    sub_case,
)
from gpuconform_suite.shared.opencl import api_of
from gpuconform_suite.shared.opencl_table.cases import SWITCHES
from gpuconform_suite.shared.opencl_work import results_of

KERNEL = "kernel void {}(global uint *out) {{ out[0] = {}; }}\n"
NAMES = ["k", "K", "k_", "k1", "_Z4stepIfEvPT_", "kernel_", "read", "time", "x" * 63, "x" * 64]
AWKWARD = (
    "// Größe, 寸法\r\n#define JOINED 4\\\r\n0\r\n/* kernel void no(void) {} */\t\f\n"
    f"#define LONG_LINE (0{' + 0' * 200}{' ' * 70000} + 1)\n"
    f"kernel void k(global uint *{'p' * 300}) {{ *{'p' * 300} = JOINED + LONG_LINE; }} // End"
)
DEFINES = {
    "spellings": ("  -D A=1 -DB=2   -D C -DD -D E=(1<<4) -DF=-1 ", "A+B+C+D+E+F", 20),
    "many": (" ".join(f"-D SETTING_{at}={at}" for at in range(500)), "SETTING_499+SETTING_1", 500),
}

pytestmark = [clause("OpenCL API, Program Objects"), made_of(KERNEL, NAMES, AWKWARD, DEFINES)]


def evaluate(device: OpenCLDevice, expression: str, options: str, before: str = "") -> int:
    program = device.api.program(before + KERNEL.format("k", expression))
    return results_of(device.api, device.api.build(program, options))[0]


@STANDARD
def test_kernels_are_told_apart_by_name(opencl: OpenCLDevice) -> None:
    api = api_of(opencl)
    program = api.build(api.program("".join(map(KERNEL.format, NAMES, range(len(NAMES))))))
    listed = api.text("clGetProgramInfo", program, cl.PROGRAM_KERNEL_NAMES).split(";")
    assert_equal(sorted(listed), sorted(NAMES), "the program's names")
    count = api.number("clGetProgramInfo", program, cl.PROGRAM_NUM_KERNELS)
    assert_equal(count, len(NAMES), "the number of kernels")
    pointers = np.zeros(count, np.uintp)
    api.clCreateKernelsInProgram(program, count, pointers, None)
    kernels = [Handle(pointer, "Kernel") for pointer in pointers.tolist()]
    made = [api.text("clGetKernelInfo", kernel, cl.KERNEL_FUNCTION_NAME) for kernel in kernels]
    assert_equal(sorted(made), sorted(NAMES), "the names of the kernels made at once")
    for at, name in enumerate(NAMES):
        assert_equal(results_of(api, program, name), [at], f"the result of {name}")


@pytest.mark.parametrize(
    "length", [pytest.param(300, marks=STANDARD), pytest.param(2000, marks=FULL)]
)
def test_long_kernel_names_differ_at_the_end(opencl: OpenCLDevice, length: int) -> None:
    """C++ templates give such names."""
    names = ["k" * (length - 1) + last for last in "ab"]
    program = opencl.api.build(opencl.api.program("".join(map(KERNEL.format, names, (41, 42)))))
    results = [results_of(opencl.api, program, name) for name in names]
    assert_equal(results, [[41], [42]], "the results")


@STANDARD
def test_source_arrives_in_pieces(opencl: OpenCLDevice) -> None:
    """One piece ends at its length, and one at its null. They meet within a word."""
    api, (head, tail) = opencl.api, AWKWARD.split("rnel void k")
    pieces = [head + "past the length", "rnel void k" + tail]
    lengths = len(head.encode()), 0
    program = api.create("clCreateProgramWithSource", api.context, 2, pieces, lengths)
    source = api.text("clGetProgramInfo", program, cl.PROGRAM_SOURCE)
    sub_case("query", assert_equal, source == AWKWARD, True, "the source is returned as given")
    assert_equal(results_of(api, api.build(program)), [41], "the result")


@STANDARD
@clause("OpenCL API, Compiler Options")
@pytest.mark.parametrize("form", ["spellings", pytest.param("many", marks=FULL)])
def test_macros_are_defined_by_options(opencl: OpenCLDevice, form: str) -> None:
    options, expression, value = DEFINES[form]
    assert_equal(evaluate(opencl, expression, options), value, expression)


@STANDARD
@clause("OpenCL API, Compiler Options")
@pytest.mark.parametrize("form", ["plain", pytest.param("quoted", marks=FULL)])
def test_headers_are_found_by_options(opencl: OpenCLDevice, form: str, tmp_path: Path) -> None:
    """Folders are searched in the order in which they are named."""
    first, second = tmp_path / "one", tmp_path / "other"
    for folder, names, value in ((first, "a", 1), (second, "ab", 20)):
        folder.mkdir()
        for name in names:
            (folder / f"{name}.h").write_text(f"#define {name.upper()} {value}\n")
    options = f"-I {first} -I{second}" if form == "plain" else f'-I "{first}" -I {second}'
    assert_equal(evaluate(opencl, "A+B", options, '#include "a.h"\n#include <b.h>\n'), 21, "A+B")


@clause("OpenCL API, Compiler Options")
@pytest.mark.parametrize(
    "switches",
    [
        pytest.param(SWITCHES, id="all", marks=STANDARD),
        *(pytest.param((name,), id=name[1:], marks=FULL) for name in SWITCHES),
    ],
)
def test_switch_is_accepted(opencl: OpenCLDevice, switches: tuple[str, ...]) -> None:
    api_of(opencl)
    macro = "#ifdef __FAST_RELAXED_MATH__\n#define FAST 1\n#else\n#define FAST 0\n#endif\n"
    wanted = 6 + ("-cl-fast-relaxed-math" in switches)
    assert_equal(evaluate(opencl, "6 + FAST", " ".join(switches), macro), wanted, "6 + FAST")


@STANDARD
def test_program_is_rebuilt_with_other_options(opencl: OpenCLDevice) -> None:
    api = api_of(opencl)
    program = api.program(KERNEL.format("k", "VALUE"))
    unloading = {"clUnloadCompiler": [], "clUnloadPlatformCompiler": [api.platform]}
    for value, (name, arguments) in enumerate(unloading.items()):
        api.call(name, *arguments)
        options = f"-DVALUE={value}"
        assert_equal(results_of(api, api.build(program, options)), [value], "the result")
        told = api.text("clGetProgramBuildInfo", program, api.device, cl.PROGRAM_BUILD_OPTIONS)
        assert_equal(told, options, "the options of the last build")
        api.clFinish(api.queue)


@invalid_input()
def test_built_in_kernels_are_those_listed(opencl: OpenCLDevice) -> None:
    api = api_of(opencl)
    listed = api.text("clGetDeviceInfo", api.device, cl.DEVICE_BUILT_IN_KERNELS)
    observe("built-in kernels", sorted(filter(None, listed.split(";"))))
    with refused_with(ClStatus.INVALID_VALUE):
        api.create("clCreateProgramWithBuiltInKernels", api.context, 1, [api.device], "no_such_one")
