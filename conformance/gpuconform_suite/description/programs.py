"""The area's programs."""

from collections.abc import Iterator
from string import Template

from gpuconform.loader import Source
from gpuconform_fixtures import kernel_text

LIMITS = Source.from_fixture("description/limits.kernel")


def constant_table(words: int) -> Source:
    return Source.from_fixture("description/constant_table.cu", WORDS=words)


def parameter_block(words: int) -> Source:
    return Source.from_fixture("description/parameters.kernel", WORDS=words)


def oversized_ptx(
    version: tuple[int, int], target: str, constant_bytes: int = 4, parameter_bytes: int = 4
) -> bytes:
    """Return a module that is only ever loaded, never launched."""
    return (
        Template(kernel_text("description/oversized.ptx"))
        .substitute(
            version="{}.{}".format(*version),
            target=target,
            constant_bytes=constant_bytes,
            parameter_bytes=parameter_bytes,
        )
        .encode()
    )


def cuda_programs() -> Iterator[Source]:
    yield from (LIMITS, constant_table(2**14), parameter_block(1022), parameter_block(8189))
