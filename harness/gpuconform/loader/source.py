"""Kernel source text, as written once for OpenCL C and CUDA C."""

from dataclasses import dataclass, replace
from typing import Self

from gpuconform_fixtures import kernel_text


@dataclass(frozen=True)
class Source:
    """The text of a program, with its compiler options."""

    text: str
    options: tuple[str, ...] = ()
    prelude: bool = True
    """Whether the header that maps the two languages' spellings goes in front."""

    @classmethod
    def from_fixture(cls, *names: str, **defines: object) -> Self:
        """Join shipped kernel files, after a ``#define`` for each keyword."""
        lines = [f"#define {name} {value}" for name, value in defines.items()]
        return cls("\n".join([*lines, *map(kernel_text, names)]))

    def with_options(self, *options: str) -> Self:
        return replace(self, options=(*self.options, *options))

    @property
    def full_text(self) -> str:
        """What the compiler is given."""
        return f"{kernel_text('prelude.h')}\n{self.text}" if self.prelude else self.text
