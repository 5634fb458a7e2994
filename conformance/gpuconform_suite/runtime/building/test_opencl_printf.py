"""``printf`` in OpenCL C prints each type, width and conversion as C would."""

import ctypes
import os
import tempfile
from typing import NamedTuple

import numpy as np
import pytest

from gpuconform.checks import (
    STANDARD,
    Guarded,
    OpenCLDevice,
    assert_equal,
    assert_exact,
    clause,
    made_of,
    needs,
    sub_case,
)
from gpuconform.loader import Source
from gpuconform.scalars import SCALARS, WIDTHS, Scalar
from gpuconform_suite.shared.foreseen import may_launch
from gpuconform_suite.shared.opencl import api_of

_LENGTHS = {8: "hh", 16: "h", 32: "hl", 64: "l"}
_GUARDS = {"double": "defined(cl_khr_fp64)", "half": "defined(cl_khr_fp16)"}
_WIDE = "!defined(__EMBEDDED_PROFILE__) || defined(cles_khr_int64)"


class Line(NamedTuple):
    name: str
    arguments: str
    """Of the call. In them ``one`` is 1, which the compiler cannot know."""
    text: str


def typed_line(scalar: Scalar, width: int) -> Line:
    top = 20.25 if scalar.is_float else scalar.least if scalar.signed else scalar.most - 15
    values = [top + lane for lane in range(width)]
    letter = "f" if scalar.is_float else "d" if scalar.signed else "u"
    length = _LENGTHS[scalar.bits]
    if width == 1:
        length = "" if scalar.is_float or length == "hl" else length
    form = f"%{'.2' * scalar.is_float}{f'v{width}' * (width > 1)}{length}{letter}"
    words = [f"{v}f" if scalar.is_float else f"{scalar.pattern(int(v))}u" for v in values]
    lanes = ", ".join(f"({scalar.name})({word} * one)" for word in words)
    name = f"{scalar.name}{width if width > 1 else ''}"
    value = f"({'float' if name == 'half' else name})({lanes})"
    # The numbers on both sides show a vector that is taken for larger or smaller than it is.
    return Line(
        name, f'"%d {form} %d\\n", one, {value}, -one', f"1 {','.join(map(str, values))} -1"
    )


def formatted(form: str, *values: float) -> Line:
    words = [f"{value}{'f' * isinstance(value, float)} * one" for value in values]
    return Line(form, f'"[{form}]\\n", {", ".join(words)}', f"[{form % values}]")


LINES = {name: [typed_line(scalar, width) for width in WIDTHS] for name, scalar in SCALARS.items()}
LINES["conversions"] = [
    formatted("%i %o %x %X %#x", -12, 8, 255, 255, 255),
    formatted("%5d|%-5d|%05d|%+d|% d|%.4d", 12, 12, -12, 12, 12, 12),
    formatted("%f %.0f %8.3f|%-8.1f|%+08.2f", 1.5, 1024.0, -0.125, 2.5, 3.75),
    formatted("%e %.2E", 1536.0, 0.03125),
    formatted("%g %g %G", 0.5, 1048576.0, 4096.0),
    formatted("%c%3c", 65, 66),
    Line("%s", '"[%s|%6s|%-6s|%.2s]\\n", "a b", "cd", "ef", "ghi"', "[a b|    cd|ef    |gh]"),
    Line("%%", '"100%% of\\t%d\\n", one', "100% of\t1"),
    Line("no argument", '"plain\\n"', "plain"),
    Line("%#v4hhx", '"%#v4hhx\\n", (uchar4)(250, 251, 252, one)', "0xfa,0xfb,0xfc,0x1"),
]
EVERY = [line for lines in LINES.values() for line in lines]


def program() -> Source:
    body = []
    for name, lines in LINES.items():
        body.append(f"#if {_WIDE if 'long' in name else _GUARDS.get(name, 1)}")
        for line in lines:
            body.append(f"case {EVERY.index(line)}: *status = printf({line.arguments}); break;")
        body.append("#endif")
    crowd = 'default: printf("item %d of %d\\n", (int)get_global_id(0), (int)get_global_size(0));'
    head = "kernel void say(global int *status, int which, int one) { switch (which) {"
    return Source("\n".join([head, *body, crowd, "} }"]))


SOURCE = program()
# Values that fit no float, and those whose digits carry or run long.
PRECISE = {
    "%.15f": 0.1234567890123,
    "%.12e": 1.2345678901234e300,
    "%g": 1e-300,
    "%.1f": 12345678901234.5,
    "%.0f": 2.0**70,
    "%.2f": 9.999,
    "%.3e": 99999.0,
    "%G": 0.00001,
    "%+.1f": -0.0,
}
PRECISE_SOURCE = Source(
    "kernel void say(global int *status, int which, int one) { switch (which) {\n"
    + "".join(
        f'case {at}: *status = printf("{form}\\n", {value.hex()} * one); break;\n'
        for at, (form, value) in enumerate(PRECISE.items())
    )
    + "} }"
)

pytestmark = [STANDARD, clause("OpenCL C, printf"), made_of(SOURCE)]


def printed(
    device: OpenCLDevice, which: int, items: int = 1, source: Source = SOURCE
) -> tuple[str, Guarded]:
    """Return what a launch wrote to the standard output, and the result of its call."""
    api, kernel, status = api_of(device), device.kernel(source, "say"), Guarded(device, np.int32, 1)
    flush = ctypes.CDLL(None).fflush
    with tempfile.TemporaryFile() as capture:
        flush(None)
        saved = os.dup(1)
        os.dup2(capture.fileno(), 1)
        try:
            api.execute(kernel, items, status.buffer, np.int32(which), np.int32(1))
            device.synchronize()
        finally:
            flush(None)
            os.dup2(saved, 1)
            os.close(saved)
        capture.seek(0)
        return capture.read().decode(errors="replace"), status


@pytest.mark.parametrize(
    "subject",
    [
        *(pytest.param(name, marks=needs(*scalar.needs)) for name, scalar in SCALARS.items()),
        "conversions",
    ],
)
def test_printf_of(opencl: OpenCLDevice, subject: str) -> None:
    def check(line: Line) -> None:
        assert_equal(printed(opencl, EVERY.index(line))[0], line.text + "\n", "the output")

    opencl.kernel(SOURCE, "say")
    for line in LINES[subject]:
        if may_launch(line.name):
            sub_case(line.name, check, line)


@needs("fp64")
@made_of(PRECISE_SOURCE)
def test_printf_keeps_the_digits_of_a_double(opencl: OpenCLDevice) -> None:
    def check(at: int, form: str) -> None:
        text = printed(opencl, at, source=PRECISE_SOURCE)[0]
        assert_equal(text, form % PRECISE[form] + "\n", "the output")

    opencl.kernel(PRECISE_SOURCE, "say")
    for at, form in enumerate(PRECISE):
        sub_case(form, check, at, form)


def test_printf_returns_zero(opencl: OpenCLDevice) -> None:
    assert_exact(printed(opencl, 0)[1].read(), 0, "the result of printf")


def test_printf_of_many_work_items_loses_no_line(opencl: OpenCLDevice) -> None:
    """The output stays within 1 KiB, the least buffer of any profile."""
    wanted = [f"item {item} of 32" for item in range(32)]
    assert_equal(sorted(printed(opencl, -1, 32)[0].splitlines()), sorted(wanted), "the lines")
