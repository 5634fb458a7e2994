"""Random programs are defined, mean what Python says, and shrink."""

import math
import subprocess

import numpy as np
import pytest

from gpuconform.checks import NonconformanceError
from gpuconform_suite.integers.random_programs.generator import Recipe
from gpuconform_suite.integers.random_programs.statements import block_text
from gpuconform_suite.integers.random_programs.verify import shrink, verify

AS_C = """
#include <stdio.h>
typedef unsigned char uchar; typedef unsigned short ushort;
typedef unsigned uint; typedef unsigned long ulong;
#define __CUDACC__
#define KERNEL
#define GLOBAL
#define DEVICE static
#define get_global_id(axis) 0
#define min(x, y) ((x) < (y) ? (x) : (y))
#define max(x, y) ((x) < (y) ? (y) : (x))
%s
int main(void) {
    ulong in[%d], out[sizeof in / 8];
    while (fread(in, sizeof in, 1, stdin)) {
        random_program(in, out);
        fwrite(out, sizeof out, 1, stdout);
    }
}
"""


@pytest.mark.parametrize(
    "recipe",
    [
        Recipe(0, 8, 60, 0),
        *(Recipe(s, 8, 20, 3, calls=True) for s in (1, 2, 3)),
        Recipe(4, 96, 4, 1, True),
    ],
    ids=str,
)
def test_a_sanitised_c_compiler_agrees_with_python(recipe, tmp_path):
    program = recipe.program()
    inputs = recipe.inputs(64, len(program.cells))
    text = AS_C % (program.source().text, len(program.cells))
    command = ["gcc", "-xc", "-", "-fsanitize=undefined", "-fno-sanitize-recover=all"]
    subprocess.run([*command, "-o", tmp_path / "program"], input=text, text=True, check=True)
    ran = subprocess.run(tmp_path / "program", input=inputs.tobytes(), capture_output=True)
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert (
        np.frombuffer(ran.stdout, np.uint64).tolist() == program.evaluate(inputs).ravel().tolist()
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_failure_shrinks_to_one_line_in_few_builds(seed):
    attempts = []

    def still_fails(body):
        attempts.append(body)
        return " % " in block_text(body)

    body = shrink(Recipe(seed, 10, 20, 3).program().body, still_fails, math.inf)
    assert block_text(body).count(" % ") == 1
    assert block_text(body).count("\n") <= 4
    assert len(attempts) < 60


def test_a_miscompiled_program_fails_with_its_text_and_inputs(opencl, monkeypatch):
    recipe = Recipe(1, 8, 6, 0)
    program = recipe.program()
    inputs = recipe.inputs(32, len(program.cells))
    verify(opencl, program, inputs, shrink_seconds=0)
    build = opencl.build
    monkeypatch.setattr(
        opencl, "build", lambda kind, text, options: build(kind, text.replace(b" ^ ", b" | "))
    )
    with pytest.raises(NonconformanceError, match=r"(?s)ends with .* \^ .*starting from"):
        verify(opencl, program, inputs, shrink_seconds=2)
