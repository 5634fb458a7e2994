"""Programs that are compiled in parts and linked, and what a driver says when that fails."""

import ctypes
from collections.abc import Mapping
from ctypes import c_void_p

import numpy as np
import pytest

from gpuconform.backends import ClStatus, DriverError
from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import Api, Handle
from gpuconform.checks import (
    STANDARD,
    NonconformanceError,
    OpenCLDevice,
    assert_equal,
    clause,
    made_of,
    observe,
    refused_with,
    skip_for,
    sub_case,
)
from gpuconform_suite.shared.opencl import api_of
from gpuconform_suite.shared.opencl_work import Callback, results_of

MAIN = """
#include "sizes/scale.h"
#ifdef EXTERN_DATA
extern constant uint table[3];
#define WORD table[2]
#else
#define WORD 0x1234
#endif
typedef struct { uchar low; uint high; } pair;
pair split(uint word);
static uint own(void) { return SCALE; }
kernel void k(global uint *out) {
    pair p = split(WORD); out[0] = p.low * own(); out[1] = p.high;
}
"""
PART = """
constant uint table[3] = {1, 2, 0x1234};
typedef struct { uchar low; uint high; } pair;
static uint own(void) { return OFFSET; }
pair split(uint word) { pair p = {word & 255, (word >> 8) + own()}; return p; }
"""
HEADERS = {"sizes/scale.h": '#include "five.h"\n#define SCALE FIVE\n', "five.h": "#define FIVE 5\n"}
RESULTS = [0x34 * 5, 0x12 + 100]
UNDEFINED = "uint elsewhere(uint); kernel void k(global uint *out) { out[0] = elsewhere(1); }"
DEFINED = "uint elsewhere(uint x) { return x + 1; }"

pytestmark = [
    clause("OpenCL API, Separate Compilation and Linking of Programs"),
    made_of(MAIN, PART, HEADERS, UNDEFINED, DEFINED),
]


@pytest.fixture
def api(opencl: OpenCLDevice) -> Api:
    api = api_of(opencl)
    return api if api.limit(cl.DEVICE_LINKER_AVAILABLE) else skip_for("a linker")


def compiled(api: Api, text: str, options: str = "", headers: Mapping[str, str] = {}) -> Handle:
    program = api.program(text)
    included = len(headers), list(map(api.program, headers.values())), list(headers)
    try:
        api.clCompileProgram(program, 1, [api.device], options, *included, None, None)
    except DriverError as error:
        raise DriverError(error.call, error.status, api.log(program)) from None
    return program


def linked(api: Api, *parts: Handle, options: str = "", done: Callback | None = None) -> Handle:
    inputs = len(parts), list(parts)
    return api.create("clLinkProgram", api.context, 1, [api.device], options, *inputs, done, None)


def told(api: Api, program: Handle, parameter: int) -> int:
    return api.number("clGetProgramBuildInfo", program, api.device, parameter, signed=True)


def reloaded(api: Api, program: Handle) -> Handle:
    binary = np.zeros(api.number("clGetProgramInfo", program, cl.PROGRAM_BINARY_SIZES), np.uint8)
    api.clGetProgramInfo(program, cl.PROGRAM_BINARIES, np.uintp().nbytes, [binary], None)
    stored = (binary.size,), [binary], None
    return api.create("clCreateProgramWithBinary", api.context, 1, [api.device], *stored)


@pytest.mark.parametrize(
    "route",
    [
        "object",
        *(pytest.param(n, marks=STANDARD) for n in ("library", "stored_object", "extern_data")),
    ],
)
def test_parts_link_from(api: Api, route: str) -> None:
    main = compiled(api, MAIN, "-DEXTERN_DATA" if route == "extern_data" else "", HEADERS)
    part = compiled(api, PART, "-D OFFSET=100")
    kind = cl.PROGRAM_BINARY_TYPE_COMPILED_OBJECT
    if route == "library":
        part, kind = linked(api, part, options="-create-library"), cl.PROGRAM_BINARY_TYPE_LIBRARY
    if route == "stored_object":
        part = reloaded(api, part)
    program = linked(api, main, part)
    kinds = [told(api, each, cl.PROGRAM_BINARY_TYPE) for each in (part, program)]
    wanted = [kind, cl.PROGRAM_BINARY_TYPE_EXECUTABLE]
    sub_case("binary types", assert_equal, kinds, wanted, "the part's type and the program's")
    assert_equal(results_of(api, program, count=2), RESULTS, "the results")


@pytest.mark.parametrize("fault", ["undefined", pytest.param("defined_twice", marks=STANDARD)])
def test_failed_link_is_reported(api: Api, fault: str) -> None:
    texts = [UNDEFINED] if fault == "undefined" else [UNDEFINED, DEFINED, DEFINED.replace("1", "2")]
    parts, status = [compiled(api, text) for text in texts], ctypes.c_int()
    inputs = 1, [api.device], "", len(parts), parts, None, None
    pointer = api.result("clLinkProgram", api.context, *inputs, ctypes.byref(status))

    def has_the_status() -> None:
        with refused_with(ClStatus.LINK_PROGRAM_FAILURE):
            if status.value:
                raise DriverError("clLinkProgram", status.value)

    def leaves_a_log() -> None:
        if not pointer:
            message = "a link that began and failed gave no program, so its log cannot be read"
            raise NonconformanceError("no-program", message)
        program = Handle(pointer, "Program")
        observe("the log names the function", "elsewhere" in api.log(program))
        assert_equal(told(api, program, cl.PROGRAM_BUILD_STATUS), cl.BUILD_ERROR, "the status")

    sub_case("status", has_the_status)
    sub_case("log", leaves_a_log)


def test_failed_compilation_is_reported(api: Api) -> None:
    program = api.program(MAIN)  # Its header is missing.
    with refused_with(ClStatus.COMPILE_PROGRAM_FAILURE):
        api.clCompileProgram(program, 0, None, "", 0, None, None, None, None)
    observe("the log names the header", "scale.h" in api.log(program))
    assert_equal(told(api, program, cl.PROGRAM_BUILD_STATUS), cl.BUILD_ERROR, "the status")


@STANDARD
@pytest.mark.parametrize("step", ["build", "failed_build", "compile", "link"])
def test_callback_follows(api: Api, step: str) -> None:
    done = Callback(c_void_p, c_void_p)
    program = api.program("not OpenCL C" if step == "failed_build" else DEFINED + UNDEFINED)
    if step == "link":
        program = linked(api, compiled(api, DEFINED + UNDEFINED), done=done)
    elif step == "compile":
        api.clCompileProgram(program, 0, None, "", 0, None, None, done, None)
    else:  # With a callback, a build that fails may return either status.
        api.result("clBuildProgram", program, 0, None, "", done, None)
    assert_equal(
        done.next("the callback") == (program.pointer, None), True, "its arguments are right"
    )
    wanted = cl.BUILD_ERROR if step == "failed_build" else cl.BUILD_SUCCESS
    assert_equal(told(api, program, cl.PROGRAM_BUILD_STATUS), wanted, "the status")
