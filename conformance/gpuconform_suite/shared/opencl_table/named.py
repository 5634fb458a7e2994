"""The cases of the table that are checks of their own, since baselines know them by these ids."""

import pytest

from gpuconform.checks import OpenCLDevice
from gpuconform_suite.shared.opencl_table.calls import (
    require_refusal,
    require_success,
    require_version,
)
from gpuconform_suite.shared.opencl_table.cases import named_cases


def each_named(check: str) -> pytest.MarkDecorator:
    """Give a check, as ``name``, each of the table's names that are its own with a parameter."""
    names = [name for name in named_cases() if name.startswith(f"{check}[")]
    return pytest.mark.parametrize("name", names, ids=lambda name: name[len(check) + 1 : -1])


def require_named(device: OpenCLDevice, name: str) -> None:
    for case in named_cases()[name]:
        require_version(device, max(case.since, "1.2"))
        if case.statuses:
            require_refusal(device, case)
        else:
            require_success(device, case, asks_all=False)
