"""Watching only a few steps of a program that repeats itself, since watching slows each call."""

from __future__ import annotations

import sys
import threading
import traceback
from collections import Counter, defaultdict
from functools import wraps
from types import FrameType
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils._python_dispatch import _get_current_dispatch_mode

_QUIET_STEPS, _ONE_STEP_IN = 3, 127
"""A prime, so that optimisers which take turns are all watched."""
_QUIET_CALLS = 2000
"""After so many known calls with no optimiser, each call of the outermost module is a step."""
_MOST_USES = 32
_MISSED = "the program's step: steps that repeat are only sampled"


class Pacer:
    def __init__(self, mode: Any) -> None:
        self.forget_counts()
        self._mode, self._is_paused = mode, False
        self._quiet_steps, self._quiet_calls, self._outermost = 0, 0, 0
        self._uses: dict[int, set[Any]] = defaultdict(set)
        self._inner: set[int] = set()
        self._hook: Any = None

    def install(self) -> None:
        register_optimizer_step_post_hook(self._after_optimiser)
        _survive_inference_mode()
        compile_plainly = torch.compile

        @wraps(compile_plainly)
        def compile_without_hook(*arguments: Any, **keywords: Any) -> Any:
            if self._hook and _may_change_modes():
                self._hook.remove()
                self._hook = None
                self.after_new_call()
                self._resume()
            return compile_plainly(*arguments, **keywords)

        torch.compile = compile_without_hook

    def forget_counts(self) -> None:
        self._counts: Counter[str] = Counter()
        self._this_step: Counter[str] = Counter()
        self._last_step: Counter[str] = Counter()
        self._steps_missed = 0

    def counts(self) -> Counter[str]:
        """A step that was not watched is taken to have repeated the last one that was."""
        step = self._last_step + Counter([_MISSED])
        missed = Counter({name: count * self._steps_missed for name, count in step.items()})
        return self._counts + self._this_step + missed

    def after_new_call(self) -> None:
        self._quiet_steps, self._quiet_calls = 0, 0

    def count(self, name: str) -> None:
        self._this_step[name] += 1
        self._quiet_calls += 1
        if self._quiet_calls % _QUIET_CALLS == 0:
            calling = _module_calls()
            self._outermost = id(calling[-1].f_locals.get("self")) if calling else 0
            self._follow_modules()

    def _after_optimiser(self, *_: object) -> None:
        if not _may_change_modes():
            return
        self._quiet_calls, self._outermost = 0, 0
        self._step()
        if self._quiet_steps > 1:
            self._follow_modules()

    def _step(self) -> None:
        self._quiet_steps += 1
        if self._is_paused:
            self._steps_missed += 1
        else:
            self._counts, self._steps_missed = self.counts(), 0
            self._last_step, self._this_step = self._this_step, Counter()
        if self._quiet_steps <= _QUIET_STEPS or self._quiet_steps % _ONE_STEP_IN == 0:
            self._resume()
        else:
            self._pause()

    def _pause(self) -> None:
        if not self._is_paused and _get_current_dispatch_mode() is self._mode:
            self._is_paused = True
            self._mode.__exit__(None, None, None)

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


def _survive_inference_mode() -> None:
    """Leaving it restores the dispatch keys that it found, though a pause began or ended within."""
    leave = torch.inference_mode.__exit__

    def leave_and_mend(*arguments: Any) -> None:
        leave(*arguments)
        has_modes = torch._C._len_torch_dispatch_stack() > 0
        for key in (torch._C.DispatchKey.Python, torch._C.DispatchKey.PythonTLSSnapshot):
            torch._C._dispatch_tls_set_dispatch_key_included(key, has_modes)

    torch.inference_mode.__exit__ = leave_and_mend


def _module_calls() -> list[FrameType]:
    """Return the calls of modules that are under way, the outermost last."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return [each for each in frames if each.f_code.co_name == "_call_impl"]


def _may_change_modes() -> bool:
    """The modes belong to a thread, and a backward pass puts them back as it found them."""
    is_in_backward = torch._C._current_graph_task_id() != -1
    return threading.current_thread() is threading.main_thread() and not is_in_backward
