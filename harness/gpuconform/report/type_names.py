"""The names under which records and enums are stored, which no move of a class changes."""

import dataclasses
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from enum import Enum
from importlib import import_module
from typing import Any

_SUITE = "gpuconform_suite"
_OUR_PACKAGES = ("gpuconform", _SUITE)
# By name and first field or member: the module that format 1 wrote into examples and digests.
_RELEASED = {
    ("Box", "extent"): f"{_SUITE}.memory.boxes",
    ("Case", "m"): f"{_SUITE}.gemm.cases",
    ("ClStatus", "SUCCESS"): "gpuconform.kernel.status",
    ("Command", "kind"): f"{_SUITE}.concurrency.workbench",
    ("CuStatus", "SUCCESS"): "gpuconform.backends.status",
    ("Dim3", "x"): "gpuconform.device.geometry",
    ("Extent", "tiles"): f"{_SUITE}.gemm.cases",
    ("Margins", "before"): f"{_SUITE}.memory.boxes",
    ("Member", "type"): f"{_SUITE}.arguments.model",
    ("Number", "lane"): f"{_SUITE}.arguments.model",
    ("Recipe", "gate"): f"{_SUITE}.rnn.cases",
    ("Recipe", "seed"): f"{_SUITE}.integers.random_programs.generator",
    ("Record", "members"): f"{_SUITE}.arguments.model",
    ("SequenceCase", "width"): f"{_SUITE}.rnn.cases",
    ("Slot", "CUDA_PTX_ON_DISK"): "gpuconform.loader.spec",
    ("Span", "nbytes"): f"{_SUITE}.memory.spans",
    ("Step", "kernel"): f"{_SUITE}.arguments.test_persistence",
    ("StepCase", "width"): f"{_SUITE}.rnn.cases",
}


def stored_name(kind: type) -> str:
    """Name a type of the suite without its module. Public and foreign types have lasting paths."""
    package, module = kind.__module__.partition(".")[0], kind.__module__
    if package in _OUR_PACKAGES:
        key = kind.__qualname__, next(iter(_members(kind)), "")
        module = _RELEASED.get(key, _SUITE if package == _SUITE else module)
    return f"{module}:{kind.__qualname__}"


def stored_type(name: str, members: Collection[str]) -> Any:
    """Return our record or enum of this name that has these members, or raise ``ValueError``."""
    module, _, qualified = name.partition(":")
    if module.partition(".")[0] not in _OUR_PACKAGES or module.endswith("__main__"):
        raise ValueError("its type is not gpuconform's")
    with suppress(ImportError):  # A class that has moved was loaded with the check that draws it.
        import_module(module)
    for found in _loaded(qualified):
        if stored_name(found) == name and set(members) <= set(_members(found)) and _members(found):
            return found
    raise ValueError("no record or enum has that name and those fields")


def _loaded(name: str) -> Iterator[type]:
    ours = [m for path, m in list(sys.modules.items()) if path.partition(".")[0] in _OUR_PACKAGES]
    return (found for module in ours if isinstance(found := vars(module).get(name), type))


def _members(kind: Any) -> list[str]:
    if issubclass(kind, Enum):
        return list(kind.__members__)
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(getattr(kind, "_fields", ()))
