"""Each construct can matter: a compiler that gets only that one wrong fails a standard run.

The interpreter, with one rule changed, stands for the compiler. It runs the programs of a CPU's
standard profile, which are the first of a GPU's.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from gpuconform.runner.options import RunOptions
from gpuconform_suite.compiler.themes import CHAINS, THEMES, Draw
from gpuconform_suite.shared.random_programs.expressions import INT, Apply, Literal, apply
from gpuconform_suite.shared.random_programs.frame import Limits
from gpuconform_suite.shared.random_programs.idioms import IDIOMS
from gpuconform_suite.shared.random_programs.memory import UndefinedError
from gpuconform_suite.shared.random_programs.operators import OPERATORS, TESTS
from gpuconform_suite.shared.random_programs.statements import (
    Branch,
    Call,
    Leave,
    Loop,
    Outlined,
    Switch,
    substituted,
)

LIMITS = Limits(64, ("float", "double"), sub_groups=())
NOTHING = Branch(Literal(INT, 0), ())


@cache
def standard_program(theme, number):
    program = Draw(theme, RunOptions().seed, number).plan().program(LIMITS)
    return program, program.expected()


def wrong_operator(name):
    def change(node):
        if not (isinstance(node, Apply) and node.operator == name):
            return node
        if name in TESTS:
            return apply(node.kind, "equal", node, 0)
        return apply(node.kind, "plus" if node.kind.is_float else "xor", node, 1)

    return change


def changing(kind, change=lambda node: NOTHING, **fields):
    def applies(node):
        return type(node) is kind and all(getattr(node, k) == v for k, v in fields.items())

    return lambda node: change(node) if applies(node) else node


MISCOMPILES = {
    **{name: wrong_operator(name) for name in OPERATORS},
    **{template: changing(Call, template=template) for template in IDIOMS},
    **{
        f"{jump} is ignored": changing(Leave, jump=jump) for jump in ("break", "continue", "return")
    },
    **{f"{style} is skipped": changing(Loop, style=style) for style in ("for", "while", "do")},
    "do tests first": changing(Loop, lambda n: replace(n, style="while"), style="do"),
    "while tests last": changing(Loop, lambda n: replace(n, style="do"), style="while"),
    "else is lost": changing(Branch, lambda n: replace(n, otherwise=())),
    "default is lost": changing(Switch, lambda n: replace(n, cases=(*n.cases[:-1], ()))),
    "no case falls through": changing(
        Switch, lambda n: replace(n, cases=tuple((*case, Leave("break")) for case in n.cases))
    ),
    "a helper is not called": changing(Outlined),
}


def shows(theme, number, miscompile):
    program, expected = standard_program(theme, number)
    if (body := substituted(program.body, miscompile)) == program.body:
        return False
    run = program.start()
    try:
        run.run(body)
    except UndefinedError:
        return False  # A device might still get the right results.
    actual = {"out": run.arrays["out"], "data": run.arrays.get("row")}
    return any(not np.array_equal(actual[k].cells.ravel(), expected[k]) for k in expected)


@pytest.mark.parametrize("construct", MISCOMPILES)
def test_a_miscompile_of_one_construct_changes_a_result(construct):
    draws = ((theme, number) for number in range(20) for theme in (*THEMES, *CHAINS))
    assert any(shows(*draw, MISCOMPILES[construct]) for draw in draws)
