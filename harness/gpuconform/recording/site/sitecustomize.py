"""Python runs this as the user's program starts. It records PyTorch, if that is ever imported.

This folder runs in the user's own Python, where neither gpuconform nor NumPy need be installed.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

_HERE = os.path.dirname(__file__)  # noqa: PTH120 - pathlib would slow the start of every process.


class _AfterTorch:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "torch" or self not in sys.meta_path:
            return None
        sys.meta_path.remove(self)
        spec = find_spec(name)
        sys.meta_path.insert(0, self)  # The program may only be asking whether PyTorch is there.
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_watch(module: ModuleType) -> None:
                execute(module)
                import_module("gpuconform_torch.watching").begin()

            loader.exec_module = execute_and_watch
        return spec


def _run_the_one_that_this_hides() -> None:
    spec = PathFinder.find_spec(__name__, [each for each in sys.path if each != _HERE])
    if spec and spec.loader:
        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if "GPUCONFORM_RECORDER" in os.environ:
    sys.meta_path.insert(0, _AfterTorch())
_run_the_one_that_this_hides()
