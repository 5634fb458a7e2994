"""Watching only a few steps of a program that repeats itself, since watching slows each call."""

from __future__ import annotations

import sys
import threading
import traceback
from collections import defaultdict
from types import FrameType
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.utils._python_dispatch import _get_current_dispatch_mode

_QUIET_STEPS, _ONE_STEP_IN = 3, 32
_QUIET_CALLS = 2000
"""After so many known calls with no optimiser, each call of the outermost module is a step."""
_MOST_USES = 32


class Pacer:
    def __init__(self, mode: Any) -> None:
        self.weight = 1
        """How many calls each one that is watched stands for."""
        self.steps_missed = 0
        self._mode, self._is_paused = mode, False
        self._quiet_steps, self._quiet_calls, self._outermost = 0, 0, 0
        self._uses: dict[int, set[Any]] = defaultdict(set)
        self._inner: set[int] = set()
        self._hook: Any = None

    def after_new_call(self) -> None:
        self._quiet_steps, self._quiet_calls, self.weight = 0, 0, 1

    def after_known_call(self) -> None:
        self._quiet_calls += 1
        if self._quiet_calls % _QUIET_CALLS == 0:
            calling = _module_calls()
            self._outermost = id(calling[-1].f_locals.get("self")) if calling else 0
            self._follow_modules()

    def after_optimiser(self, *_: object) -> None:
        self._quiet_calls, self._outermost = 0, 0
        self._step()
        if self._quiet_steps > 1:
            self._follow_modules()

    def _step(self) -> None:
        self._quiet_steps += 1
        self.weight = _ONE_STEP_IN if self._quiet_steps > _QUIET_STEPS else 1
        if self._quiet_steps % self.weight == 0:
            self._resume()
        elif not self._is_paused and _get_current_dispatch_mode() is self._mode:
            self._is_paused = True
            self._mode.__exit__(None, None, None)
        self.steps_missed += self._is_paused

    def _resume(self) -> None:
        if self._is_paused and _get_current_dispatch_mode() is None:
            self._is_paused = False
            self._mode.__enter__()

    def _follow_modules(self) -> None:
        """Not where something was compiled, which would then warn of the hook."""
        is_compiled = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {}).get("frames")
        if not (self._hook or is_compiled):
            self._hook = register_module_forward_pre_hook(self._before_module)

    def _before_module(self, module: Any, arguments: tuple[Any, ...]) -> None:
        """A model that is used in a new way, as when evaluation begins, ends a pause."""
        if id(module) in self._inner or torch.compiler.is_compiling() or torch.jit.is_tracing():
            return
        if id(module) not in self._uses and len(_module_calls()) > 1:
            self._inner.add(id(module))
            return
        first: Any = arguments[0] if arguments else None
        shape = first.shape if type(first) is torch.Tensor and not first.is_nested else None
        use, uses = (module.training, torch.is_grad_enabled(), shape), self._uses[id(module)]
        is_new = use not in uses and len(uses) < _MOST_USES
        if not (is_new or id(module) == self._outermost) or not _may_change_modes():
            return
        if is_new:
            uses.add(use)
        if is_new and self._is_paused:
            self.after_new_call()
            self._resume()
        elif id(module) == self._outermost:
            self._step()


def _module_calls() -> list[FrameType]:
    """Return the calls of modules that are under way, the outermost last."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return [each for each in frames if each.f_code.co_name == "_call_impl"]


def _may_change_modes() -> bool:
    """The modes belong to a thread, and a backward pass puts them back as it found them."""
    is_in_backward = torch._C._current_graph_task_id() != -1
    return threading.current_thread() is threading.main_thread() and not is_in_backward
