"""A kernel may take as many arguments of each kind as the device says."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pytest

from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import Api, Handle
from gpuconform.checks import STANDARD, OpenCLDevice, assert_exact, clause, made_of, needs, note
from gpuconform_suite.shared.opencl import api_of
from gpuconform_suite.shared.samples import filling

_MOST = 256
"""Some devices state a limit that only the size of the parameters enforces."""
_HANDLE_BYTES = 8


def image(api: Api, word: np.uint32) -> Handle:
    layout = np.array([cl.RGBA, cl.UNSIGNED_INT32], np.uint32)
    description = cl.MEM_OBJECT_IMAGE2D, 1, 1, 0, 0, 0, 0, 0, 0
    flags, texel = cl.MEM_READ_ONLY | cl.MEM_COPY_HOST_PTR, np.full(4, word)
    return api.create("clCreateImage", api.context, flags, layout, description, texel)


class Kind(NamedTuple):
    limit: int
    parameter: str
    word: str
    """How a kernel gets the word out of the argument ``{}``."""
    make: Callable[[Api, np.uint32], Any]


KINDS = {
    "numbers": Kind(cl.DEVICE_MAX_PARAMETER_SIZE, "uint", "{}", lambda _, word: word),
    "constant_buffers": Kind(
        cl.DEVICE_MAX_CONSTANT_ARGS,
        "constant uint *",
        "*{}",
        lambda api, w: api.buffer(np.array(w)),
    ),
    "images": Kind(
        cl.DEVICE_MAX_READ_IMAGE_ARGS, "read_only image2d_t", "read_imageui({}, (int2)0).x", image
    ),
}


def program_text(kind: Kind, count: int) -> str:
    parameters = "".join(f", {kind.parameter} a{at}" for at in range(count))
    stores = "".join(f"out[{at}] = {kind.word.format(f'a{at}')};\n" for at in range(count))
    return f"kernel void k(global uint *out{parameters}) {{\n{stores}}}"


@STANDARD
@clause("OpenCL API, Querying Devices")
@pytest.mark.parametrize(
    "kind",
    [
        pytest.param(
            kind,
            id=name,
            marks=[made_of(program_text(kind, 2)), *[needs("images")] * (name == "images")],
        )
        for name, kind in KINDS.items()
    ],
)
def test_kernel_takes_the_most(opencl: OpenCLDevice, kind: Kind) -> None:
    api = api_of(opencl)
    room = api.limit(cl.DEVICE_MAX_PARAMETER_SIZE) - _HANDLE_BYTES
    count = min(
        api.limit(kind.limit), room // (4 if kind.parameter == "uint" else _HANDLE_BYTES), _MOST
    )
    note("arguments", count)
    words = filling("uint", count)
    kernel, out = (
        api.kernel(api.build(api.program(program_text(kind, count))), "k"),
        api.buffer(~words),
    )
    arguments = [kind.make(api, word) for word in words]
    api.execute(kernel, 1, out, *arguments)
    assert_exact(api.read(out, np.uint32, count), words, "the word of each argument")
