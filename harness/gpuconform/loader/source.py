"""Kernel source text, as written once for OpenCL C and CUDA C."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from gpuconform.errors import InputError
from gpuconform.inputs import require_type
from gpuconform_fixtures import kernel_text


def as_options(options: Iterable[str]) -> tuple[str, ...]:
    """Return compiler options as a tuple. One string would fall apart into its letters."""
    is_collection = isinstance(options, Iterable) and not isinstance(options, str)
    given = tuple(options) if is_collection else None
    if given is None or not all(isinstance(option, str) for option in given):
        raise InputError("options must be a list of strings")
    return given


@dataclass(frozen=True)
class Source:
    """The text of a program, with its compiler options."""

    text: str
    options: tuple[str, ...] = ()
    prelude: bool = True
    """Whether the header that maps the two languages' spellings goes in front."""

    def __post_init__(self) -> None:
        require_type("text", self.text, str)
        object.__setattr__(self, "options", as_options(self.options))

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
