"""Calibrating, checking and timing a recorded call, and a server that does so on request."""

from __future__ import annotations

import hashlib
import json
import os
import sys
import time
import zlib
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from . import calls

_MARGIN = 16
"""Another driver may sum in another order, or choose another algorithm."""
_REDUCED = 2.0**-10
"""The precision of TF32."""
_MULTIPLIES = ("mm", "conv", "attention", "rnn", "lstm", "linear")


class Replay:
    def __init__(self, launch: dict[str, Any], folder: str) -> None:
        self._launch, self._folder = launch, Path(folder)
        self._operator = calls.operator_named(launch["name"])
        calls.apply(launch["call"]["settings"])

    def calibrate(self) -> dict[str, Any]:
        """Return what is expected of each output, from three runs with other random numbers."""
        runs = [self._run(seed) for seed in range(3)]
        try:
            references = self._run(0, as_reference=True)
        except (RuntimeError, TypeError):  # The CPU lacks the operator, or lacks it for doubles.
            references = []
        if len(references) != len(runs[0]):
            references = [None] * len(runs[0])
        outputs = [self._expectation(*each) for each in zip(references, *runs)]  # noqa: B905
        return {"outputs": outputs, "seconds": self.time()["seconds"]}

    def check(self) -> dict[str, Any]:
        """Return the first wrong element of the first wrong output, or nothing."""
        results, expectations = self._run(0), self._launch.get("outputs", [])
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
                expected = _flat(references[index])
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

    def time(self) -> dict[str, Any]:
        """Take one sample, on fresh arguments if the operator changes them."""
        arguments, keywords = self._arguments(False)
        self._operator(*arguments, **keywords)
        if self._operator._schema.is_mutable:
            arguments, keywords = self._arguments(False)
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
        return calls.decode(call["arguments"], self._read, as_reference), keywords

    def _run(self, seed: int, as_reference: bool = False) -> list[Any]:
        """Return its results, then the arguments that it may write and does not return."""
        arguments, keywords = self._arguments(as_reference)
        torch.manual_seed(seed)
        results = tree_leaves(self._operator(*arguments, **keywords))
        for index, parameter in enumerate(self._operator._schema.arguments):
            if parameter.alias_info and parameter.alias_info.is_write:
                given = arguments[index] if index < len(arguments) else keywords.get(parameter.name)
                results += [x for x in tree_leaves(given) if not any(x is y for y in results)]
        return [each.cpu() if isinstance(each, torch.Tensor) else None for each in results]

    def _expectation(self, reference: Any, *results: Any) -> dict[str, Any] | None:
        first = results[0]
        if first is None or not first.numel() or any(r.shape != first.shape for r in results):
            return None
        is_float = first.is_floating_point() or first.is_complex()
        if not is_float and first.dtype is torch.uint8 and first.dim() == 1:
            is_opaque = any(word in self._launch["name"] for word in ("rnn", "cudnn", "miopen"))
            if is_opaque:  # A library's workspace.
                return None
        flats = [_flat(each) for each in results]
        size = float(flats[0].nan_to_num(0, 0, 0).abs().max()) if is_float else 0.0
        least = self._precision(first.dtype) * size if is_float else 0.0
        candidates = [flats[0]]
        if reference is not None and reference.shape == first.shape:
            candidates.insert(0, _flat(reference))
        for expected in candidates:
            error = max(float(_errors(each, expected).max()) for each in flats)
            atol = max(_MARGIN * error, least)
            if first.element_size() <= 2:  # Sums are kept in float32, so rounding dominates.
                atol = max(4 * error, least / 4)
            if atol == 0 or atol < size / 4:
                found = {"shape": list(first.shape), "atol": atol}
                return found | ({"data": self._store(expected)} if expected is flats[0] else {})
        return None

    def _precision(self, dtype: torch.dtype) -> float:
        """Where TF32 is allowed, a driver that has not used it so far may begin to."""
        name, flags = self._launch["name"], self._launch["call"]["settings"]
        owner = "cudnn" if "conv" in name or "rnn" in name else "cuda.matmul"
        may_reduce = any(v in (True, "tf32") for k, v in flags.items() if owner in k and "32" in k)
        may_reduce &= self._launch["device"] != "cpu" and any(word in name for word in _MULTIPLIES)
        precision: float = _MARGIN * torch.finfo(dtype).eps
        return max(precision, 4 * _REDUCED * (may_reduce and dtype is torch.float32))

    def _store(self, values: torch.Tensor) -> str:
        data = calls.as_bytes(values[calls.sample_places(values.numel())])
        digest = hashlib.sha256(data).hexdigest()
        (self._folder / digest).write_bytes(zlib.compress(data, 1))
        return digest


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
    for line in sys.stdin:
        request = json.loads(line)
        try:
            answer = getattr(Replay(request["launch"], request["folder"]), request["action"])()
        except Exception as error:
            said = str(error).partition("\n")[0][:300]
            is_ours = isinstance(error, (OSError, zlib.error, AttributeError))
            answer = {"unusable" if is_ours else "raised": f"{type(error).__name__}: {said}"}
        print(json.dumps(answer), file=answers)
