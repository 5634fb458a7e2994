"""Making failing programs small. Each round compiles the variants of all of them as one module."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from gpuconform_suite.ptx.forms import HELD_IN
from gpuconform_suite.ptx.generator import input_rows
from gpuconform_suite.ptx.integer_forms import MOVES
from gpuconform_suite.ptx.judging import Fault, Outcome
from gpuconform_suite.ptx.model import Body, Branch, Loop, Program, Statement, Step, walk

Failure = tuple[Program, Fault]
_VARIANTS_A_ROUND = 24


def cause(program: Program, fault: Fault) -> str:
    """Name what a shrunk program is made of. Known issues are recognised by this."""
    names: set[str] = set()
    program.results(input_rows()[fault.thread], corners=names)
    at_corner = {name.partition("(")[0] for name in names}
    for each in walk(program.body):
        if not isinstance(each, Step):
            names.add(type(each).__name__.lower())
        elif each.form not in MOVES.values() and each.form.name not in at_corner:
            names.add(each.form.name)
        if isinstance(each, Step) and each.guard:
            names.add("guard")
    return " ".join(sorted(names))


def shrunk(
    attempt: Callable[[Sequence[Program]], list[Outcome]], failures: Sequence[Failure]
) -> list[Failure]:
    """Return for each failure a program that fails alike, and none of whose variants does."""
    best = list(failures)
    untried = {n: _variants(program) for n, (program, _) in enumerate(best)}
    while batch := [(n, p) for n in untried for p in islice(untried[n], _VARIANTS_A_ROUND)]:
        improved = set()
        for (n, program), outcome in zip(batch, attempt([p for _, p in batch]), strict=True):
            is_alike = isinstance(outcome, Fault) and outcome.kind == best[n][1].kind
            if isinstance(outcome, Fault) and is_alike and n not in improved:
                improved.add(n)
                best[n], untried[n] = (program, outcome), _variants(program)
    return best


def _size(program: Program) -> int:
    def weight(each: Statement) -> int:
        if not isinstance(each, Step):
            return 8
        constants = sum(isinstance(operand, int) for operand in each.operands)
        return (4 if each.form in MOVES.values() else 10) + 3 * bool(each.guard) + constants

    return len(program.outputs) + sum(map(weight, walk(program.body)))


def _variants(program: Program) -> Iterator[Program]:
    """Return the smaller programs that one change gives, smallest first."""
    body, outputs = program
    found = [Program(body, (name,)) for name in outputs]
    found += [Program(body, tuple(n for n in outputs if n != name)) for name in outputs]
    found += [
        Program(body[: n + 1], (s.result,)) for n, s in enumerate(body) if isinstance(s, Step)
    ]
    found += [Program(body[start:], outputs) for start in range(2, len(body), 2)]
    found += [Program(simpler, outputs) for simpler in _bodies(body)]
    smaller = dict.fromkeys(each.pruned() for each in found if each.outputs)
    return iter(sorted((each for each in smaller if _size(each) < _size(program)), key=_size))


def _bodies(body: Body) -> Iterator[Body]:
    for n, statement in enumerate(body):
        for replacement in [(), *_replacements(statement)]:
            yield body[:n] + replacement + body[n + 1 :]


def _replacements(statement: Statement) -> Iterator[Body]:
    if isinstance(statement, Step):
        yield from ((step,) for step in _steps(statement))
        return
    yield statement.body
    yield from ((statement._replace(body=body),) for body in _bodies(statement.body))
    if isinstance(statement, Branch):
        yield statement.otherwise
        yield from ((statement._replace(otherwise=b),) for b in _bodies(statement.otherwise))
    elif isinstance(statement, Loop):
        yield statement.body * 2


def _steps(step: Step) -> Iterator[Step]:
    form, result, operands, guard = step
    move = MOVES[form.result]
    yield step._replace(guard=None)
    if form.result != "p":
        yield from (Step(move, result, (value,), guard) for value in (0, 1))
    for n, (operand, kind) in enumerate(zip(operands, form.operands, strict=True)):
        letter = HELD_IN.get(kind.lower())
        if letter == form.result and isinstance(operand, str):
            yield Step(move, result, (operand,), guard)
        if letter and isinstance(operand, int):
            yield step._replace(operands=(*operands[:n], f"{letter}3", *operands[n + 1 :]))
