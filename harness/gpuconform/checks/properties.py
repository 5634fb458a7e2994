"""Running a Hypothesis property so that its examples are fixed, journalled and replayable."""

import contextlib
import functools
import hashlib
import inspect
import time
from collections.abc import Callable
from typing import Any, Protocol

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, settings
from hypothesis import strategies as st
from hypothesis.errors import HypothesisException
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

from gpuconform.backends import DriverError
from gpuconform.checks.evidence import note
from gpuconform.checks.outcomes import DEVICE_FAILURES
from gpuconform.errors import InputError
from gpuconform.report.values import decode, encode
from gpuconform.runner.job import UNUSED_INPUT

_DRAWN = "drawn"


class Listener(Protocol):
    def attempting(self, arguments: dict[str, Any], extends: bool) -> None: ...

    def failed(self, error: BaseException) -> None: ...


def fix_examples(seed: int, check_id: str, count: int) -> settings:
    """Make the next property's examples depend on the seed and the check's id alone."""
    # Hypothesis would mix in constants from whichever modules happen to be imported.
    providers._get_local_constants = Constants
    digest = hashlib.sha256(f"{seed}:{check_id}".encode()).digest()
    hypothesis.core.global_force_seed = int.from_bytes(digest[:8])  # type: ignore[assignment]
    settings.register_profile(
        "gpuconform",
        max_examples=count,
        database=None,
        deadline=None,
        derandomize=False,
        phases=(Phase.explicit, Phase.generate, Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        print_blob=False,
        verbosity=Verbosity.normal,
    )
    settings.load_profile("gpuconform")
    return settings()


class _Stop(BaseException):
    """Leaves Hypothesis at once: it treats only an ``Exception`` as a failure to shrink."""


class Property:
    """One ``@given`` test, with its fixtures and parameters."""

    def __init__(
        self, test: Any, fixtures: dict[str, Any], listener: Listener | None, shipped: bool = True
    ) -> None:
        self._test = test
        self._body: Callable[..., object] = test.hypothesis.inner_test
        self._fixtures = fixtures
        self._listener = listener
        self._failures = DEVICE_FAILURES if shipped else (Exception, *DEVICE_FAILURES)
        self._failure: BaseException | None = None
        self._shrink_seconds = 0.0
        self._deadline = float("inf")

    def search(self, chosen: settings, shrink_seconds: float) -> None:
        """Generate examples, and raise the smallest failure found in the time for shrinking.

        A failure that does not repeat stands: that is the device's doing, not a flaky test.
        """
        self._shrink_seconds = shrink_seconds
        self._test._hypothesis_internal_use_settings = chosen
        self._test.hypothesis.inner_test = functools.wraps(self._body)(
            lambda *args, **kwargs: self._attempt(*args, **kwargs)
        )
        try:
            self._test(**self._fixtures)
        except BaseException as error:
            if self._failure is None or isinstance(error, KeyboardInterrupt):
                raise
        finally:
            self._test.hypothesis.inner_test = self._body
        if self._failure is not None:
            raise self._failure

    def replay(self, stored: dict[str, Any]) -> bool:
        """Run the body once on stored inputs, or note why they cannot be used and return false."""
        owner = [self._test.__self__] if inspect.ismethod(self._test) else []
        try:
            arguments = {
                name: _StoredData(decode(value["items"])) if _is_drawn(value) else decode(value)
                for name, value in stored.items()
            }
            inspect.signature(self._body).bind(*owner, **self._fixtures, **arguments)
        except (InputError, TypeError) as error:
            note(UNUSED_INPUT, str(error))
            return False
        if self._listener:
            self._listener.attempting(stored, extends=False)
        with contextlib.suppress(_Stop):  # It drew past the point at which it had failed.
            self._body(*owner, **self._fixtures, **arguments)
        return True

    def _attempt(self, *args: Any, **kwargs: Any) -> None:
        if time.monotonic() > self._deadline:
            raise _Stop
        arguments = inspect.signature(self._body).bind(*args, **kwargs).arguments
        if self._listener:
            _journal(arguments, {"self", *self._fixtures}, self._listener)
        try:
            self._body(**arguments)
        except HypothesisException:
            raise
        except self._failures as error:
            self._keep(error)
            if isinstance(error, DriverError) and error.sticky:
                raise _Stop from None
            raise
        except Exception as error:
            self._failure = self._failure or error
            raise _Stop from None

    def _keep(self, error: BaseException) -> None:
        self._failure = error
        self._deadline = min(self._deadline, time.monotonic() + self._shrink_seconds)
        if self._listener:
            self._listener.failed(error)


def _journal(arguments: dict[str, Any], fixed: set[str], listener: Listener) -> None:
    """Announce the example, and make ``st.data()`` announce each later draw."""
    stored: dict[str, Any] = {}
    for name in [name for name in arguments if name not in fixed]:
        if isinstance(arguments[name], st.DataObject):
            stored[name] = {"$": _DRAWN, "items": []}
            arguments[name] = _JournalledData(
                arguments[name], stored[name]["items"], lambda: listener.attempting(stored, True)
            )
        else:
            stored[name] = encode(arguments[name])
    listener.attempting(stored, extends=False)


def _is_drawn(stored: Any) -> bool:
    return isinstance(stored, dict) and stored.get("$") == _DRAWN


class _JournalledData:
    def __init__(self, data: st.DataObject, drawn: list[Any], announce: Callable[[], None]) -> None:
        self._data, self._drawn, self._announce = data, drawn, announce

    def draw(self, strategy: st.SearchStrategy[Any], label: object = None) -> Any:
        value = self._data.draw(strategy, label)
        self._drawn.append(encode(value))
        self._announce()
        return value


class _StoredData:
    def __init__(self, drawn: list[Any]) -> None:
        self._drawn = list(drawn)

    def draw(self, strategy: object, label: object = None) -> Any:
        if not self._drawn:
            raise _Stop
        return self._drawn.pop(0)
