"""Reading a stage, which is written in a small part of Python, as statements of a program.

``for i in steps(first, test, next)`` is C's ``for``, and ``given`` is the kernel's input.
Arithmetic on data wraps, as ``uint``. That on indices alone has their type, and may not overflow.
"""

import ast

from gpuconform_suite.shared.random_programs.expressions import (
    INT,
    UINT,
    Element,
    Expression,
    Literal,
    Place,
    Variable,
    apply,
)
from gpuconform_suite.shared.random_programs.program import Program
from gpuconform_suite.shared.random_programs.statements import (
    Assign,
    Barrier,
    Block,
    Branch,
    Call,
    Loop,
    Statement,
    walk,
)

_OF_DATA = {"Add": "add", "Sub": "subtract", "Mult": "multiply", "Mod": "modulo"}
_OF_DATA |= {"BitAnd": "and", "BitOr": "or", "BitXor": "xor", "LShift": "left", "RShift": "right"}
_OF_DATA |= {"Lt": "less", "GtE": "at_least", "Eq": "equal", "And": "and", "Or": "or"}
_OF_DATA |= {"FloorDiv": "over", "min": "min", "max": "max"}
_OF_INDICES = _OF_DATA | {"Add": "plus", "Sub": "minus", "Mult": "times"}
_MIRRORED = {"Gt": "Lt", "LtE": "GtE"}


class Reader:
    def __init__(self, program: Program) -> None:
        """The program declares the names."""
        self._program = program

    def read(self, text: str) -> Block:
        return self._block(ast.parse(text).body)

    def _block(self, nodes: list[ast.stmt]) -> Block:
        return tuple(map(self._statement, nodes))

    def _statement(self, node: ast.stmt) -> Statement:
        match node:
            case ast.Assign([target], value):
                return Assign(self._place(target), self._value(value))
            case ast.AugAssign(target, operator, value):
                return Assign(self._place(target), self._value(ast.BinOp(target, operator, value)))
            case ast.If(test, then, otherwise):
                return Branch(self._value(test), self._block(then), self._block(otherwise))
            case ast.For(target, ast.Call(ast.Name("steps"), [first, test, following]), body):
                start, step = (
                    Assign(self._place(target), self._value(v)) for v in (first, following)
                )
                return Loop("for", self._value(test), self._block(body), start, step)
            case ast.Expr(ast.Call(ast.Name("barrier"))):
                return Barrier(("local",))
            case ast.Expr(ast.Call(ast.Name(atomic), [cell, value])):
                return Call(
                    f"{atomic}(&{{0}}, {{1}});", (self._place(cell),), (self._value(value),)
                )
        raise SyntaxError(ast.unparse(node))

    def _place(self, node: ast.expr) -> Place:
        match node:
            case ast.Name(name):
                return self._program.variable(name)
            case ast.Subscript(ast.Name(array), index):
                return Element(UINT, "in" if array == "given" else array, self._value(index))
        raise SyntaxError(ast.unparse(node))

    def _value(self, node: ast.expr) -> Expression:
        match node:
            case ast.Constant(int(number)):
                return Literal(INT if number <= INT.most else UINT, number)
            case (
                ast.BinOp(left, op, right)
                | ast.BoolOp(op, [left, right])
                | ast.Compare(left, [op], [right])
            ):
                return self._applied(type(op).__name__, left, right)
            case ast.Call(ast.Name(name), [left, right]):
                return self._applied(name, left, right)
            case ast.IfExp(test, then, otherwise):
                return apply(UINT, "choose", *map(self._value, (test, then, otherwise)))
        return self._place(node)

    def _applied(self, name: str, left: ast.expr, right: ast.expr) -> Expression:
        if name in _MIRRORED:
            return self._applied(_MIRRORED[name], right, left)
        operands = self._value(left), self._value(right)
        if any(_is_data(node) for node, _ in walk(operands)):
            return apply(UINT, _OF_DATA[name], *operands)
        return apply(self._program.variable("me").kind, _OF_INDICES[name], *operands)


def _is_data(node: object) -> bool:
    return isinstance(node, Element) or (isinstance(node, Variable) and node.name.startswith("v"))
