"""Expressions, and their text in OpenCL C and CUDA C alike."""

from dataclasses import dataclass

from gpuconform.scalars import INTEGERS, Scalar
from gpuconform_suite.shared.forms import spell
from gpuconform_suite.shared.random_programs.operators import OPERATORS, TESTS

INT, UINT, LONG, ULONG = (INTEGERS[name] for name in ("int", "uint", "long", "ulong"))
SIZE_T = Scalar("size_t", "u8", 64, 0, 2**64 - 1)
_SUFFIXES = {"int": "", "uint": "u", "long": "l", "ulong": "ul"}
_SUFFIXES |= {"half": "h", "float": "f", "double": ""}


@dataclass(frozen=True)
class Literal:
    kind: Scalar
    number: int | float

    def text(self) -> str:
        suffix = _SUFFIXES.get(self.kind.name)
        if suffix is not None and self.number >= 0:
            return f"{self.number}{suffix}"
        return f"({spell(self.kind.name)}){self.kind.pattern(int(self.number))}u"


@dataclass(frozen=True)
class Variable:
    """A scalar, a member of a struct, or a component of a vector."""

    kind: Scalar
    name: str

    def text(self) -> str:
        return self.name


@dataclass(frozen=True)
class Element:
    kind: Scalar
    array: str
    index: "Expression"

    def text(self) -> str:
        return f"{self.array}[{bare(self.index)}]"


@dataclass(frozen=True)
class Apply:
    """An operator at a type, to which each operand is first converted."""

    at: Scalar
    operator: str
    operands: tuple["Expression", ...]

    @property
    def kind(self) -> Scalar:
        return INT if self.operator in TESTS else self.at

    def text(self) -> str:
        at, template = self.at, OPERATORS[self.operator].text
        cast = f"({spell(at.name)})"
        is_function = template[0].isalpha()
        operands = [self._converted(operand, cast, is_function) for operand in self.operands]
        is_promoted = at.bits < 32 and not at.is_float
        widen = f"({'ulong' if at.bits == 64 else 'uint'})" if at.signed or is_promoted else ""
        most = Literal(at, at.most).text()
        body = template.format(*operands, W=widen, most=most, top=at.bits - 1)
        keeps_type = not (is_promoted or (widen and "{W}" in template))
        return f"({body})" if keeps_type or self.operator in TESTS else f"{cast}({body})"

    def _converted(self, operand: "Expression", cast: str, is_function: bool) -> str:
        """C converts a small literal by itself, but not to choose among overloaded functions."""
        if isinstance(operand, Literal) and not (self.at.is_float or is_function):
            is_second = operand is not self.operands[0] and self.operator != "choose"
            if is_second and operand.number in range(min(self.at.most, 2**15)):
                return str(int(operand.number))
        return ("" if operand.kind == self.at else cast) + operand.text()


Place = Variable | Element
Expression = Literal | Variable | Element | Apply


def apply(kind: Scalar, operator: str, *operands: Expression | int) -> Apply:
    """Build an ``Apply``, in which a number stands for a literal."""
    number = float if kind.is_float else int
    made = (Literal(kind, number(o)) if isinstance(o, int) else o for o in operands)
    return Apply(kind, operator, tuple(made))


def bare(expression: Expression) -> str:
    """Return the text without the parentheses around the whole."""
    text = expression.text()
    is_cast = text.startswith(f"({spell(expression.kind.name)})")
    return text[1:-1] if isinstance(expression, Apply) and not is_cast else text
