"""Random programs are defined, mean what the interpreter says, and shrink."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from gpuconform.checks import NonconformanceError
from gpuconform.custom import load_manifests
from gpuconform.device import Dim3
from gpuconform.target import OPENCL_C
from gpuconform_suite.compiler import finds
from gpuconform_suite.compiler.groups import UNEXPLAINED, grouped
from gpuconform_suite.compiler.themes import FEATURES, THEMES, Draw
from gpuconform_suite.custom.running import load, run
from gpuconform_suite.integers.recipe import Recipe
from gpuconform_suite.shared.random_programs.expressions import UINT, Element, Variable, apply
from gpuconform_suite.shared.random_programs.frame import Limits
from gpuconform_suite.shared.random_programs.generator import Plan
from gpuconform_suite.shared.random_programs.memory import UndefinedError
from gpuconform_suite.shared.random_programs.shrink import is_defined
from gpuconform_suite.shared.random_programs.statements import Assign, Barrier, Branch, Leave, Loop
from gpuconform_suite.shared.random_programs.verify import (
    Failure,
    GroupTooLargeError,
    failure_of,
    fault_in,
    shrunk,
)

WRONG = NonconformanceError("wrong-value", "wrong")
AS_C = """
#include <stdio.h>
typedef unsigned char uchar; typedef unsigned short ushort; typedef signed char schar;
typedef unsigned uint; typedef unsigned long ulong;
#define KERNEL
#define GLOBAL
#define RESTRICT
#define GROUP_SIZE(...)
#define DEVICE static
#define get_global_id(axis) item
#define get_local_id(axis) (item %% %(size)d)
#define get_group_id(axis) (item / %(size)d)
#define get_local_size(axis) %(size)d
#define min(x, y) ((x) < (y) ? (x) : (y))
#define max(x, y) ((x) < (y) ? (y) : (x))
size_t item;
%(text)s
%(arrays)s
int main(void) {
    for (; item < %(items)d; item++) random_program(%(arguments)s);
    fwrite(out, sizeof out, 1, stdout);
}
"""


@pytest.mark.parametrize(
    "recipe",
    [Recipe(0, 8, 60, 0), Recipe(1, 8, 20, 3, calls=True), Recipe(4, 96, 4, 1, True)],
    ids=str,
)
def test_a_sanitised_c_compiler_agrees_with_the_interpreter(recipe, tmp_path):
    program = recipe.plan().program(Limits(items=8))
    given = program.arguments()
    arrays = "".join(
        f"{'ulong' if name == 'out' else 'uint'} {name}[] = {{{', '.join(map(str, v))}}};\n"
        for name, v in given.items()
        if np.ndim(v)
    )
    arguments = ", ".join(name if np.ndim(v) else str(v) for name, v in given.items())
    sizes = {"size": 8, "items": program.launch.global_size.x}
    text = AS_C % {"text": program.text(), "arrays": arrays, "arguments": arguments, **sizes}
    command = ["gcc", "-xc", "-", "-w", "-fsanitize=undefined", "-fno-sanitize-recover=all"]
    subprocess.run([*command, "-o", tmp_path / "program"], input=text, text=True, check=True)
    ran = subprocess.run(tmp_path / "program", capture_output=True)
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert np.frombuffer(ran.stdout, np.uint64).tolist() == program.expected()["out"].tolist()


V0 = Variable(UINT, "v0")
ME = apply(UINT, "or", Variable(UINT, "me"), 0)
OWN, OTHER = Element(UINT, "tile", ME), Element(UINT, "tile", apply(UINT, "over", ME, 2))
FILL, FENCE, FIRST = Assign(OWN, V0), Barrier(("local",)), apply(UINT, "less", ME, 1)


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ((FILL, Assign(V0, OTHER)), "race"),
        ((FILL, Barrier(("global",)), Assign(V0, OTHER)), "race"),
        ((FILL, FENCE, Assign(V0, OTHER), FILL), "race"),
        ((Assign(OTHER, V0),), "race"),
        ((Assign(V0, OWN),), "unset"),
        ((Assign(Element(UINT, "tile", apply(UINT, "plus", ME, 1)), V0),), "stray index"),
        ((Branch(FIRST, (FENCE,)),), "divergent"),
        ((Leave("return", FIRST), FENCE), "divergent"),
        ((Assign(V0, apply(UINT, "minus", ME, 1)),), "overflow"),
        ((Loop("while", FIRST, ()),), "may not end"),
    ],
)
def test_the_interpreter_rejects_what_is_undefined(body, fault):
    program = Plan(1, "odd", ("barriers", "local")).program(Limits())
    replace(program, body=(FILL, FENCE, Assign(V0, OTHER), FENCE, FILL)).expected()
    with pytest.raises(UndefinedError, match=fault):
        replace(program, body=body).expected()


def test_a_barrier_in_an_uneven_loop_is_undefined_only_where_the_limits_say_so():
    draws = [Draw("guarded_barriers", 0, number).plan() for number in range(8)]
    as_on_a_gpu = [replace(plan.program(Limits(32)), uneven_loops=False) for plan in draws]
    assert not all(map(is_defined, as_on_a_gpu))
    programs = [plan.program(Limits(32, uneven_loops=False)) for plan in draws]
    assert all(map(is_defined, programs))
    assert any(re.search(r"if \(i < \S*few\) {\s*barrier", p.text()) for p in programs)


def test_names_carry_every_feature_and_lead_back_to_their_programs():
    draws = [Draw(theme, 5, number) for theme in THEMES for number in range(20)]
    assert all(Draw.named(draw.theme, draw.name) == draw for draw in draws)
    assert {word for draw in draws for word in draw.name.split()} >= set(FEATURES)


def test_a_kernel_with_a_lower_limit_gets_a_smaller_group():
    def attempt(limits):
        if limits.items > 48:
            raise GroupTooLargeError(48)
        return WRONG

    failure = failure_of(Plan(0, "largest", ("barriers", "local")), Limits(), attempt)
    assert failure.program.launch.threads == Dim3(48)


def test_failures_shrink_to_a_few_lines_and_are_grouped_by_those():
    def attempt(program):
        return WRONG if "return;" in program.text() else None

    first, second = (Draw("untaken_returns", 0, n).plan().program(Limits(32)) for n in range(2))
    small = shrunk(Failure(first, WRONG), attempt, builds=40, seconds=600)
    assert small.program.text().count("\n") <= 8 < first.text().count("\n")
    other = Failure(Draw("atomics", 0, 0).plan().program(Limits(32)), WRONG)
    groups = grouped({"a": small, "b": Failure(second, WRONG), "c": other}, [small])
    assert groups == {"return, wrong-value": ["a", "b"], UNEXPLAINED: ["c"]}


def test_a_miscompile_is_found_and_its_manifest_is_right(opencl, monkeypatch, tmp_path):
    program = Plan(3, "even", ("barriers", "local", "global")).program(Limits())
    (case,) = load_manifests([finds.keep(program, OPENCL_C, tmp_path, "find")])
    assert b"CUDA" not in case.program
    for index, actual in run(load(opencl, case), case).items():
        assert (actual == case.arguments[index].expected).all()
    build = opencl.build
    monkeypatch.setattr(
        opencl, "build", lambda kind, text, options: build(kind, text.replace(b"= v0;", b"= ~v0;"))
    )
    assert "elements are wrong" in Failure(program, fault_in(opencl, program)).description()
