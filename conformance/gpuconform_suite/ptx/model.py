"""A generated program, and what it must compute."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuconform_suite.ptx.forms import BITS, Form, UndefinedError

REGISTERS = tuple(f"{letter}{number}" for letter in BITS for number in range(4))
Operand = str | int
Values = dict[str, int]


class Condition(NamedTuple):
    predicate: str
    wanted: int


class Step(NamedTuple):
    form: Form
    result: str
    operands: tuple[Operand, ...]
    guard: Condition | None = None


class Branch(NamedTuple):
    condition: Condition
    body: "Body"
    otherwise: "Body" = ()


class Loop(NamedTuple):
    turns: Operand
    """A register gives one more than its two lowest bits, as they are before the loop."""
    body: "Body"


Statement = Step | Branch | Loop
Body = tuple[Statement, ...]


class Program(NamedTuple):
    """Each thread starts with a row of the inputs in its registers, and stores ``outputs``."""

    body: Body
    outputs: tuple[str, ...]

    def results(self, row: Values, corners: set[str] | None = None) -> list[int] | None:
        """Return ``None`` where PTX leaves them open. ``corners`` collects those met."""
        values = dict(row)
        try:
            _execute(self.body, values, corners)
        except UndefinedError:
            return None
        return [values[name] for name in self.outputs]

    def inputs(self) -> list[str]:
        return sorted(_pruned(self.body, set(self.outputs), drops=False)[1])

    def pruned(self) -> "Program":
        """Drop the statements on which no output depends."""
        return self._replace(body=_pruned(self.body, set(self.outputs), drops=True)[0])


def walk(body: Body) -> Iterator[Statement]:
    for statement in body:
        yield statement
        if not isinstance(statement, Step):
            yield from walk(statement.body + getattr(statement, "otherwise", ()))


def _execute(body: Body, values: Values, corners: set[str] | None) -> None:
    for statement in body:
        if isinstance(statement, Step):
            form, result, operands, guard = statement
            if guard is None or values[guard.predicate] == guard.wanted:
                words = [values[each] if isinstance(each, str) else each for each in operands]
                values[result] = form.compute(*words) & (1 << BITS[form.result]) - 1
                if corners is not None and form.corner and form.corner.holds(*words):
                    corners.add(f"{form.name}({form.corner.name})")
        elif isinstance(statement, Branch):
            predicate, wanted = statement.condition
            taken = statement.body if values[predicate] == wanted else statement.otherwise
            _execute(taken, values, corners)
        else:
            turns = statement.turns
            for _ in range((values[turns] & 3) + 1 if isinstance(turns, str) else turns):
                _execute(statement.body, values, corners)


def _registers(operands: Sequence[Operand]) -> set[str]:
    return {each for each in operands if isinstance(each, str)}


def _pruned(body: Body, live: set[str], drops: bool) -> tuple[Body, set[str]]:
    """Given the registers that are read after a body, also return those read from before it."""
    kept: list[Statement] = []
    for statement in reversed(body):
        if isinstance(statement, Step):
            if drops and statement.result not in live:
                continue
            guard = statement.guard
            live = live | {guard.predicate} if guard else live - {statement.result}
            live |= _registers(statement.operands)
        elif isinstance(statement, Branch):
            taken, before = _pruned(statement.body, live, drops)
            otherwise, before_otherwise = _pruned(statement.otherwise, live, drops)
            if not (taken or otherwise):
                continue
            statement = Branch(statement.condition, taken, otherwise)
            live = before | before_otherwise | {statement.condition.predicate}
        else:
            inner, before = _pruned(statement.body, live, drops)
            while not before <= live:
                live = live | before
                inner, before = _pruned(statement.body, live, drops)
            if not inner:
                continue
            statement, live = Loop(statement.turns, inner), live | _registers([statement.turns])
        kept.append(statement)
    return tuple(reversed(kept)), live
