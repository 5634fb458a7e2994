"""A whole random kernel: its text, its launch, its arguments and what it must compute."""

import re
from dataclasses import dataclass
from random import Random
from textwrap import indent
from typing import Literal

import numpy as np

from gpuconform.device import Launch
from gpuconform.loader import Source
from gpuconform.scalars import Scalar
from gpuconform_suite.shared.random_programs.expressions import Place
from gpuconform_suite.shared.random_programs.idioms import HELPERS
from gpuconform_suite.shared.random_programs.interpreter import Interpreter
from gpuconform_suite.shared.random_programs.memory import Array, Memory
from gpuconform_suite.shared.random_programs.statements import Assign, Block, Outlined, block_text

SYMBOL = "random_program"
SPELLINGS = "compiler/spellings.h"
UNWRITTEN = 0x5A
"""What each element of ``out`` holds at the start."""
_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*")


@dataclass(frozen=True)
class Declaration:
    """A name of the kernel. It is left out of the text unless something uses it."""

    name: str
    text: str
    is_parameter: bool = False
    start: tuple[Assign, ...] = ()
    """What the text does, for the interpreter."""


@dataclass(frozen=True)
class Storage:
    """An array. ``row`` and ``tile`` have ``length`` cells for each group."""

    name: str
    space: Literal["private", "local", "global", "launch"]
    kind: Scalar
    length: int
    contents: bytes = b""
    """If given, these take the place of drawn ones."""


@dataclass(frozen=True)
class Program:
    seed: int
    """Of the inputs."""
    launch: Launch
    declarations: tuple[Declaration, ...]
    arrays: tuple[Storage, ...]
    body: Block = ()
    options: tuple[str, ...] = ()
    attribute: str = ""
    has_local_size: bool = True
    """Without one, the driver splits the launch's only group as it likes."""
    uneven_loops: bool = True
    """As in ``Limits``."""
    respellings: tuple[tuple[str, str], ...] = ()
    """Patterns in the text, each with a replacement that means the same."""

    def text(self) -> str:
        used = self._used()
        parameters = ", ".join(d.text for d in used if d.is_parameter)
        lines = "".join(f"{d.text}\n" for d in used if not d.is_parameter) + block_text(self.body)
        text = (
            f"KERNEL {self.attribute}void {SYMBOL}({parameters})\n{{\n{indent(lines, '    ')}}}\n"
        )
        parts = (statement.helper() for statement in self.body if isinstance(statement, Outlined))
        text = "\n".join([*dict.fromkeys(parts), text])
        for name, helper in reversed(HELPERS.items()):
            if re.search(rf"\b{name}\b", text):
                text = f"{helper}\n{text}"
        for pattern, replacement in self.respellings:
            text = re.sub(pattern, replacement, text)
        return text

    def source(self) -> Source:
        return Source(f"{Source.from_fixture(SPELLINGS).text}\n{self.text()}", self.options)

    def arguments(self) -> dict[str, Array]:
        """Return each parameter's value at the start: a scalar, or the contents of a buffer."""
        start = self.start()
        return {
            d.name: _contents(start, d.name) if "*" in d.text else start.variables[d.name][0]
            for d in self._used()
            if d.is_parameter
        }

    def expected(self) -> dict[str, Array]:
        """Return the buffers that the kernel writes, or raise ``UndefinedError``."""
        interpreter = self.start()
        interpreter.run(self.body)
        written = (d.name for d in self._used() if d.name in ("out", "data"))
        return {name: _contents(interpreter, name) for name in written}

    def start(self) -> Interpreter:
        """Return an interpreter that has run the declarations."""
        groups, shape = self.launch.blocks.volume, self.launch.threads
        run, random = Interpreter(groups, shape.volume, self.uneven_loops), Random(self.seed)
        gid = np.arange(groups * shape.volume)
        group, me = np.divmod(gid, shape.volume)
        ids = {
            "gid": gid,
            "group": group,
            "me": me,
            "x": me % shape.x,
            "y": me // shape.x % shape.y,
        }
        run.variables |= {f"#{name}": values for name, values in ids.items()}
        owners = {"private": gid, "local": group, "global": group, "launch": 0 * gid}
        inputs = np.frombuffer(random.randbytes(4 * self._length("in")), "<u4")
        for array in self.arrays:
            cells = np.zeros((owners[array.space][-1] + 1, array.length), array.kind.dtype)
            if array.contents:
                cells[:] = np.frombuffer(array.contents, array.kind.dtype)
            elif array.space == "private":
                cells[:] = inputs[gid, None] * np.arange(1, array.length + 1, dtype=np.uint32)
            elif array.space == "global":
                cells.flat[:] = np.frombuffer(random.randbytes(4 * cells.size), "<u4")
            else:
                cells[:] = inputs if array.name == "in" else UNWRITTEN
            is_set = array.space != "local"
            run.arrays[array.name] = Memory(array.space, cells, owners[array.space], is_set)
        for declaration in self.declarations:
            run.run(declaration.start)
        return run

    def variable(self, name: str) -> Place:
        return next(d.start[0].place for d in self.declarations if d.name == name)

    def _length(self, name: str) -> int:
        return next(array.length for array in self.arrays if array.name == name)

    def _used(self) -> list[Declaration]:
        names, used = {"out", *_NAME.findall(block_text(self.body))}, []
        for declaration in reversed(self.declarations):
            if declaration.name in names:
                names.update(_NAME.findall(declaration.text))
                used.append(declaration)
        return used[::-1]


def _contents(interpreter: Interpreter, buffer: str) -> Array:
    """Each group sees its part of ``data`` as ``row``."""
    return interpreter.arrays["row" if buffer == "data" else buffer].cells.ravel()
