"""Skipping a check by the name of a library that is not installed."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from gpuconform.backends.optional import MissingLibraryError
from gpuconform.checks import skip_for

T = TypeVar("T")


@contextmanager
def installed(session: AbstractContextManager[T]) -> Iterator[T]:
    try:
        with session as library:
            yield library
    except MissingLibraryError as error:
        skip_for(error.name)
