"""The marks that describe a check. Each also works in ``pytestmark`` and ``pytest.param``."""

import pytest

from gpuconform.device.identity import Backend
from gpuconform.report.model import ProfileName
from gpuconform.target import registry

DEFAULT_BACKENDS: tuple[Backend, ...] = tuple(n for n, r in registry().items() if r.dialect)
DEFAULT_EXAMPLES = {"smoke": 5, "standard": 40, "full": 400}
MARKS = (
    "alone",
    "asynchronous",
    "backends",
    "clause",
    "disruptive",
    "examples",
    "from_profile",
    "invalid_input",
    "library",
    "made_of",
    "needs",
    "primary",
    "revision",
)


def clause(text: str, **by_backend: str) -> pytest.MarkDecorator:
    """Cite the rule that the check enforces; ``cuda=`` or ``host=`` cite another there."""
    return pytest.mark.clause(text, **by_backend)


def backends(*names: Backend) -> pytest.MarkDecorator:
    """Name the backends on which the check exists. Unmarked, all that run kernels."""
    return pytest.mark.backends(*names)


def needs(*capabilities: str) -> pytest.MarkDecorator:
    """Skip the check, naming the capability, on a device that lacks one."""
    return pytest.mark.needs(*capabilities)


def examples(*, smoke: int, standard: int, full: int) -> pytest.MarkDecorator:
    """Set how many examples Hypothesis generates in each profile."""
    return pytest.mark.examples(smoke=smoke, standard=standard, full=full)


def from_profile(name: ProfileName) -> pytest.MarkDecorator:
    """Leave the check out of the shallower profiles."""
    return pytest.mark.from_profile(name)


def revision(number: int, **by_backend: int) -> pytest.MarkDecorator:
    """Raise this from 1 when the check changes in a way that ``made_of`` does not show."""
    return pytest.mark.revision(number, **by_backend)


def asynchronous() -> pytest.MarkDecorator:
    """Skip a check of ordering where a variable such as ``CUDA_LAUNCH_BLOCKING`` makes it moot."""
    return pytest.mark.asynchronous


def made_of(*parts: object) -> pytest.MarkDecorator:
    """Name the check's kernels and inputs, from which its revision is derived.

    A part is a ``Source``, a path, an array or a plain value; a collection of parts; or a function
    that returns one. A parameter of the check counts too, if it has a ``content()`` method.
    """
    return pytest.mark.made_of.with_args(*parts)


def library(topic: str, *backend_names: Backend) -> list[pytest.MarkDecorator]:
    """Return the marks of a check of gpuconform's own library, whose failure is an ``error``."""
    return [
        pytest.mark.library,
        backends(*backend_names or ["host"]),
        clause(f"gpuconform's own library: {topic}"),
    ]


def disruptive() -> pytest.MarkDecorator:
    """Run the check only with ``--disruptive``: it faults on purpose or nearly fills memory."""
    return pytest.mark.disruptive


def invalid_input() -> pytest.MarkDecorator:
    """Say that the check makes invalid calls, so that a crash in it counts as leniency does."""
    return pytest.mark.invalid_input


def alone() -> pytest.MarkDecorator:
    """Let the check see the other selected GPUs, and run it while the machine does nothing else."""
    return pytest.mark.alone


def primary() -> pytest.MarkDecorator:
    """Repeat the benchmark in fresh processes across the run, and let the gate judge it."""
    return pytest.mark.primary


STANDARD, FULL = from_profile("standard"), from_profile("full")
