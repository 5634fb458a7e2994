"""The marks that describe a check. Each also works in ``pytestmark`` and ``pytest.param``."""

import pytest

from gpuconform.device.identity import Backend
from gpuconform.report.model import ProfileName

DEFAULT_BACKENDS: tuple[Backend, ...] = ("cuda", "opencl")
DEFAULT_EXAMPLES = {"smoke": 5, "standard": 40, "full": 400}
MARKS = (
    "alone",
    "backends",
    "clause",
    "disruptive",
    "examples",
    "from_profile",
    "needs",
    "primary",
    "revision",
)


def clause(text: str, **by_backend: str) -> pytest.MarkDecorator:
    """Cite the rule that the check enforces; ``cuda=`` or ``host=`` cite another there."""
    return pytest.mark.clause(text, **by_backend)


def backends(*names: Backend) -> pytest.MarkDecorator:
    """Name the backends on which the check exists. Unmarked, those are CUDA and OpenCL."""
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


def revision(number: int) -> pytest.MarkDecorator:
    """Raise this from 1 when the check's kernels or inputs change, so that gates know."""
    return pytest.mark.revision(number)


def disruptive() -> pytest.MarkDecorator:
    """Run the check only with ``--disruptive``: it faults on purpose or nearly fills memory."""
    return pytest.mark.disruptive


def alone() -> pytest.MarkDecorator:
    """Run the check while no run does anything else on the machine: it uses a second device."""
    return pytest.mark.alone


def primary() -> pytest.MarkDecorator:
    """Repeat the benchmark in fresh processes across the run, and let the gate judge it."""
    return pytest.mark.primary
