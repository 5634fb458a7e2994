"""Named parts of a check, each of which runs whatever became of the others."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ParamSpec, Protocol

import pytest
from hypothesis.errors import HypothesisException

from gpuconform.checks.context import wait_for_device

Arguments = ParamSpec("Arguments")


class SubCaseSkippedError(Exception):
    """Skips one sub-case, where ``pytest.skip`` would skip the whole check."""


class Listener(Protocol):
    def entering(self, name: str) -> None: ...

    def left(self, name: str, error: BaseException | None) -> None: ...


@dataclass
class Ledger:
    """The sub-cases of the check in progress."""

    listener: Listener | None = None
    skipped: Mapping[str, int] = field(default_factory=dict)
    """How many calls of each name not to make: an earlier worker has made them."""
    only: str | None = None
    """The one sub-case to run, whose failure then ends the check."""
    repeated: Sequence[str] = ()
    """The sub-cases whose failure the check is run again for."""
    ends_process: Callable[[str], str | None] = lambda _: None
    """Says why a sub-case must not be run, where no other process would take over."""
    calls: Counter[str] = field(default_factory=Counter)
    failures: dict[str, BaseException] = field(default_factory=dict)

    def run(self, name: str, body: Callable[[], object]) -> None:
        self.calls[name] += 1
        is_done = name in self.failures or self.calls[name] <= self.skipped.get(name, 0)
        if is_done or self.only not in (None, name) or self.ends_process(name):
            return
        if self.only is not None:
            body()
            return
        if self.listener:
            self.listener.entering(name)
        try:
            body()
            wait_for_device()
        except HypothesisException:
            raise
        except (Exception, pytest.fail.Exception) as error:
            self.failures[name] = error
        finally:
            if self.listener:
                self.listener.left(name, self.failures.get(name))

    def close(self) -> None:
        if self.only and not self.calls[self.only]:
            raise LookupError(f"the check has no sub-case {self.only!r}")


_ledger: Ledger | None = None


def begin(ledger: Ledger | None) -> None:
    global _ledger
    _ledger = ledger


def current() -> Ledger:
    """Return the ledger, for a check that prepares its sub-cases ahead or chooses among them."""
    return _ledger or Ledger()


def sub_case(
    name: str, body: Callable[Arguments, object], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> None:
    """Call ``body`` as a part of the check that fails, crashes or hangs on its own.

    The name must be the same in every run. Calls with one name are one sub-case, which ends at its
    first failure. After a crash or a hang the check starts again in a new process, without the
    calls already made, so a sub-case must not rely on what another did.
    """
    if _ledger is None:
        body(*args, **kwargs)
    else:
        _ledger.run(name, lambda: body(*args, **kwargs))
