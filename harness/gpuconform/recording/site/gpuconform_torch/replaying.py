"""Calibrating, checking and timing a recorded call, and a server that does so on request."""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
import time
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from . import calls

_MARGIN = 16
"""Another driver may sum in another order, or choose another algorithm."""
_REDUCED = 2.0**-10
"""The precision of TF32."""
_FIXED = re.compile(
    r"aten\.(_foreach_)?(clone|copy|_to_copy|cat|stack|repeat|flip|roll|tri[lu]|\w*pad\w*(?<!ward)"
    r"|index|index_select|gather|embedding|(select|slice)_backward|where|masked_fill|fill|full\w*"
    r"|(new_)?(zero|one)s?(_like)?|relu|threshold_backward|neg|abs|sign|a?max|a?min|m..imum|clamp\w*"
    r"|max_pool\dd_with_indices|sort|topk|floor|ceil|round|trunc|add|sub|mul|div|sqrt)_?\.\w+"
)
"""These copy, compare or round once, so that they have one right result."""
_OPAQUE = re.compile(r"philox|rng_state|unused|debug|cum_seq")
_WORKSPACES = re.compile(r"rnn|cudnn|miopen")
_FEW = 16
_SLOW_REFERENCE = 2.0
"""In seconds of CPU time. Of a reference that takes longer, a sample is stored."""


class Replay:
    def __init__(self, launch: dict[str, Any], folder: str) -> None:
        self._launch, self._folder = launch, Path(folder)
        self._operator = calls.operator_named(launch["name"])
        self._is_sampled = False
        self._timed: tuple[Any, dict[str, Any]] | None = None
        calls.apply(launch["call"]["settings"])

    def calibrate(self) -> dict[str, Any]:
        """Return what is expected of each output, from three runs with other random numbers."""
        runs, started = [self._run(seed, poison=seed) for seed in range(3)], time.process_time()
        try:
            references = self._run(0, as_reference=True)
        except (RuntimeError, TypeError):  # The CPU lacks the operator, or lacks it for doubles.
            references = []
        self._is_sampled = time.process_time() - started > _SLOW_REFERENCE
        if len(references) != len(runs[0]):
            references = [None] * len(runs[0])
        outputs = [self._expectation(*each) for each in zip(references, *runs)]  # noqa: B905
        self._allow_for_conditioning(outputs, runs[0])
        if self._is_seeded and not all(outputs):
            # A GPU's random numbers are computed from the seed, so they too show a bad driver.
            runs = [self._run(0, poison=poison) for poison in range(3)]
            seeded = (self._expectation(None, *each) for each in zip(*runs))  # noqa: B905
            outputs = [
                output or (other and other | {"generator": self._generator()})
                for output, other in zip(outputs, seeded)  # noqa: B905
            ]
        if self._is_tied:
            outputs = [each and each | {"generator": self._generator()} for each in outputs]
        return {"outputs": outputs, "seconds": min(self.time()["seconds"] for _ in range(3))}

    def check(self) -> dict[str, Any]:
        """Return the first wrong element, or why there is no telling, or else nothing."""
        results, expectations = self._run(0), self._launch.get("outputs", [])
        drawn = {each["generator"] for each in expectations if each and "generator" in each}
        if drawn and drawn != {self._generator()}:
            return {"unjudged": f"its results hold only for {min(drawn)}"}
        is_needed = any(each and "data" not in each for each in expectations)
        references = self._run(0, as_reference=True) if is_needed else []
        for index, expectation in enumerate(expectations):
            if not expectation:
                continue
            actual, shape = _flat(results[index]), list(results[index].shape)
            if shape != expectation["shape"]:
                return {"output": index, "shape": shape, "expected": expectation["shape"]}
            places = torch.arange(actual.numel())
            if "data" in expectation:
                places = calls.sample_places(actual.numel())
                expected = calls.from_bytes(self._read(expectation["data"]), actual.dtype)
            else:
                reference = references[index]
                expected = _flat(
                    reference if expectation["atol"] else reference.to(results[index].dtype)
                )
            wrong = _errors(actual[places], expected) > expectation["atol"]
            if wrong.any():
                first = int(wrong.nonzero()[0])
                found = {"at": int(places[first]), "wrong": int(wrong.sum()), "of": wrong.numel()}
                values = {
                    "expected": expected[first].item(),
                    "actual": actual[places][first].item(),
                }
                return {"output": index, "atol": expectation["atol"], **found, **values}
        return {}

    def describe(self) -> dict[str, Any]:
        """Name the software that runs the call, which may change along with the driver."""
        if self._launch["device"] == "cpu":
            return {
                "PyTorch": torch.__version__,
                "kernels": torch.backends.cpu.get_cpu_capability(),
            }
        return {"PyTorch": torch.__version__, "cuDNN": torch.backends.cudnn.version()}

    def time(self) -> dict[str, Any]:
        """Take one sample, on fresh arguments if the operator changes them."""
        if self._timed is None:
            self._timed = self._arguments(False)
            self._seconds(*self._arguments(False), 1)
        arguments, keywords = self._timed
        if self._operator._schema.is_mutable:
            arguments, keywords = tree_map_only(torch.Tensor, calls.duplicate, self._timed)
        count, seconds = 1, self._seconds(arguments, keywords, 1)
        if not self._operator._schema.is_mutable and seconds < 1e-3:
            count = int(1e-3 / seconds) + 1
            seconds = self._seconds(arguments, keywords, count)
        return {"seconds": seconds / count}

    def _seconds(self, arguments: Any, keywords: Any, count: int) -> float:
        self._synchronize()
        started = time.perf_counter()
        for _ in range(count):
            self._operator(*arguments, **keywords)
        self._synchronize()
        return time.perf_counter() - started

    def _synchronize(self) -> None:
        getattr(torch, self._launch["device"].replace("hip", "cuda")).synchronize()

    @property
    def _is_seeded(self) -> bool:
        is_random = torch.Tag.nondeterministic_seeded in self._operator.tags
        return is_random and self._launch["device"] == "cuda"

    @property
    def _is_tied(self) -> bool:
        """Tell whether it drops out values, or reads what a forward pass left in cuDNN's form."""
        names = (each.name for each in self._operator._schema.arguments)
        given = dict(zip(names, self._launch["call"]["arguments"]))  # noqa: B905
        drops = given.get("dropout_p", {"float": "0.0"}) != {"float": "0.0"}
        return self._launch["device"] == "cuda" and (drops or "reserve" in given)

    def _generator(self) -> str:
        """Which thread draws which number depends on the release, and on the size of the GPU."""
        cudnn = torch.backends.cudnn.version()
        return f"PyTorch {torch.__version__} with cuDNN {cudnn} on {torch.cuda.get_device_name()}"

    def _read(self, digest: str) -> bytes:
        data = zlib.decompress((self._folder / Path(digest).name).read_bytes())
        if hashlib.sha256(data).hexdigest() != digest:
            raise OSError(f"{self._folder / digest} was altered")
        return data

    def _arguments(self, as_reference: bool) -> tuple[Any, dict[str, Any]]:
        call = self._launch["call"]
        keywords = {
            k: calls.decode(v, self._read, as_reference) for k, v in call["keywords"].items()
        }
        arguments = calls.decode(call["arguments"], self._read, as_reference)
        if self._launch["name"] == calls.RNN_BACKWARD:
            _run_forward_again(arguments)
        return arguments, keywords

    def _run(
        self, seed: int, as_reference: bool = False, poison: int | None = None, shake: bool = False
    ) -> list[Any]:
        """Return its results, then the arguments that it may write and does not return.

        With ``poison``, the allocator gets their memory back overwritten, so that the next run
        shows what the operator leaves unwritten.
        """
        arguments, keywords = self._arguments(as_reference)
        torch.manual_seed(seed)
        if shake:
            tree_map_only(torch.Tensor, _shaken, (arguments, keywords))
        results = tree_leaves(self._operator(*arguments, **keywords))
        if len(returns := self._operator._schema.returns) == len(results):
            results = [None if _OPAQUE.search(r.name) else x for r, x in zip(returns, results)]  # noqa: B905
        for index, parameter in enumerate(self._operator._schema.arguments):
            if parameter.alias_info and parameter.alias_info.is_write:
                given = arguments[index] if index < len(arguments) else keywords.get(parameter.name)
                results += [x for x in tree_leaves(given) if not any(x is y for y in results)]
        tensors = [each if isinstance(each, torch.Tensor) else None for each in results]
        copies = [each if each is None else each.to("cpu", copy=True) for each in tensors]
        for each in tensors:
            if poison is not None and each is not None and each.layout is torch.strided:
                each.untyped_storage().fill_(0x4B + poison)
        return copies

    def _expectation(self, reference: Any, *results: Any) -> dict[str, Any] | None:
        first = results[0]
        if first is None or not first.numel() or any(r.shape != first.shape for r in results):
            return None
        is_float = first.is_floating_point() or first.is_complex()
        is_bytes = first.dtype is torch.uint8 and first.dim() == 1
        if is_bytes and _WORKSPACES.search(self._launch["name"]):
            return None
        flats = [_flat(each) for each in results]
        size = float(flats[0].nan_to_num(0, 0, 0).abs().max()) if is_float else 0.0
        least = self._precision(first.dtype) * size if is_float else 0.0
        candidates = [flats[0]]
        if reference is not None and reference.shape == first.shape:
            candidates.insert(0, _flat(reference))
            is_fixed = _FIXED.fullmatch(self._launch["name"]) and not first.is_complex()
            is_fixed = is_fixed and "alpha" not in self._launch["call"]["keywords"]
            rounded = _flat(reference.to(first.dtype))
            if is_fixed and not any(_errors(each, rounded).any() for each in flats):
                candidates, least = [rounded], 0.0
        for expected in candidates:
            error = max(float(_errors(each, expected).max()) for each in flats)
            atol = max(_MARGIN * error, least)
            if first.element_size() <= 2:  # Sums are kept in float32, so rounding dominates.
                atol = max(4 * error, least / 4)
            if atol == 0 or atol < size / 4:
                found = {"shape": list(first.shape), "atol": atol}
                is_stored = expected is flats[0] or self._is_sampled
                return found | ({"data": self._store(expected)} if is_stored else {})
        return None

    def _allow_for_conditioning(self, outputs: list[Any], results: list[Any]) -> None:
        """With no reference, or few elements, the error seen says little about another kernel's.

        What an ulp in the inputs does to the result then stands in for it.
        """
        unsure = [
            index
            for index, each in enumerate(outputs)
            if each and each["atol"] and ("data" in each or results[index].numel() < _FEW)
        ]
        for seed in range(3 if unsure else 0):
            try:
                shaken = self._run(seed, shake=True)
            except RuntimeError:  # It asks for a property that its inputs have now lost.
                return
            for index in (i for i in unsure if shaken[i].shape == results[i].shape):
                first = _flat(results[index])
                atol = _MARGIN * float(_errors(_flat(shaken[index]), first).max())
                if atol < float(first.nan_to_num(0, 0, 0).abs().max()) / 4:  # Or else it jumps.
                    outputs[index]["atol"] = max(outputs[index]["atol"], atol)

    def _precision(self, dtype: torch.dtype) -> float:
        """Where TF32 is allowed, a driver that has not used it so far may begin to."""
        name, flags = self._launch["name"], self._launch["call"]["settings"]
        owner = "cudnn" if "conv" in name or "rnn" in name else "cuda.matmul"
        may_reduce = any(v in (True, "tf32") for k, v in flags.items() if owner in k and "32" in k)
        may_reduce &= self._launch["device"] != "cpu" and calls.multiplies(name)
        precision: float = _MARGIN * torch.finfo(dtype).eps
        return max(precision, 4 * _REDUCED * (may_reduce and dtype is torch.float32))

    def _store(self, values: torch.Tensor) -> str:
        data = calls.as_bytes(values[calls.sample_places(values.numel())])
        digest = hashlib.sha256(data).hexdigest()
        (self._folder / digest).write_bytes(zlib.compress(data, 1))
        return digest


def _run_forward_again(given: list[Any]) -> None:
    reverse, mode, hidden, layers, has_biases, train, bidirectional, sizes, first = given[13:22]
    options = reverse, sizes, mode, hidden, layers, has_biases, bidirectional, first, train
    with torch.enable_grad():
        *given[7:10], given[22] = torch.ops.aten.mkldnn_rnn_layer(*given[:7], *options)


def _shaken(tensor: torch.Tensor) -> torch.Tensor:
    """Shrink some fractions by two ulps. A probability that grew past 1 would fault a GPU."""
    if tensor.is_floating_point() and tensor.element_size() > 2:
        values = tensor.new_empty(0).set_(tensor.untyped_storage())
        is_moved = (torch.rand_like(values) < 0.5) & (values != values.round())
        values.copy_(values.where(~is_moved, values * (1 - 2 * torch.finfo(tensor.dtype).eps)))
    return tensor


def _flat(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    return tensor.reshape(-1).to(torch.float64 if tensor.is_floating_point() else torch.int64)


def _errors(actual: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    is_same = (actual == expected) | (actual.isnan() & expected.isnan())
    apart = (actual - expected).double().abs().nan_to_num(torch.inf, torch.inf)
    return apart.masked_fill(is_same, 0)


def serve() -> None:
    """Answer each line of JSON with one. What PyTorch prints goes to standard error."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    torch.set_grad_enabled(False)
    replay = lru_cache(1)(lambda launch, folder: Replay(json.loads(launch), folder))
    for line in sys.stdin:
        request = json.loads(line)
        try:
            answer = getattr(
                replay(json.dumps(request["launch"]), request["folder"]), request["action"]
            )()
        except Exception as error:
            said = str(error).partition("\n")[0][:300]
            is_ours = isinstance(error, (OSError, zlib.error, AttributeError))
            answer = {"unusable" if is_ours else "raised": f"{type(error).__name__}: {said}"}
        print(json.dumps(answer), file=answers)
