"""An operator's call as JSON, and back."""

from __future__ import annotations

import ctypes
import operator
import os
from collections.abc import Callable
from functools import reduce
from typing import Any

import torch

SAMPLE = 4099
"""How many values stand for a large tensor of floats. A prime, so that no shape divides it."""
RNN_BACKWARD = "aten.mkldnn_rnn_layer_backward.default"
"""Its last argument is not kept: each oneDNN lays out that workspace in its own way."""
_PERIOD = 65537
_ALIGNMENT = 256
"""In bytes. cuBLAS and cuDNN choose their kernels by how a tensor is aligned."""
_NAMED = (torch.dtype, torch.layout, torch.memory_format)
_FLAGS = (
    "cuda.matmul.allow_tf32",
    "cuda.matmul.allow_fp16_reduced_precision_reduction",
    "cuda.matmul.allow_bf16_reduced_precision_reduction",
    "cuda.matmul.fp32_precision",
    "cudnn.allow_tf32",
    "cudnn.conv.fp32_precision",
    "cudnn.rnn.fp32_precision",
    "cudnn.benchmark",
    "cudnn.deterministic",
    "cudnn.enabled",
    "mkldnn.enabled",
    "mkldnn.matmul.fp32_precision",
    "mkldnn.conv.fp32_precision",
    "mkldnn.rnn.fp32_precision",
)


class UnrecordableError(Exception):
    pass


def settings() -> dict[str, Any]:
    """Return what decides, beside the arguments, which kernels an operator runs."""
    found = {"deterministic": torch.are_deterministic_algorithms_enabled()}
    found["threads"] = torch.get_num_threads()
    for flag in _FLAGS:
        try:
            found[flag] = operator.attrgetter(flag)(torch.backends)
        except (AttributeError, RuntimeError):  # Each release has its own set.
            continue
    return found


def apply(wanted: dict[str, Any]) -> None:
    torch.set_num_threads(min(wanted["threads"], len(os.sched_getaffinity(0))))
    if wanted["deterministic"] != torch.are_deterministic_algorithms_enabled():
        torch.use_deterministic_algorithms(wanted["deterministic"], warn_only=True)
    for flag in _FLAGS:
        if flag in wanted and settings().get(flag, wanted[flag]) != wanted[flag]:
            owner, _, name = flag.rpartition(".")
            setattr(operator.attrgetter(owner)(torch.backends), name, wanted[flag])


def shape_of(value: Any) -> Any:
    """Return what makes a call distinct. Floats, such as a learning rate, change at each step."""
    if isinstance(value, torch.Tensor):
        strides = value.stride() if value.layout is torch.strided else ()
        return value.shape, strides, value.dtype, value.device.type
    if isinstance(value, (list, tuple)):
        return tuple(map(shape_of, value))
    if isinstance(value, torch.device):
        return value.type
    return value if isinstance(value, (int, str, *_NAMED)) else type(value).__name__


def encode(value: Any, store: Callable[[bytes], str]) -> Any:
    if isinstance(value, torch.Tensor):
        return _encode_tensor(value, store)
    if isinstance(value, (list, tuple)):
        return [encode(each, store) for each in value]
    if isinstance(value, _NAMED):
        return {"constant": str(value).removeprefix("torch.")}
    if isinstance(value, torch.device):
        return {"device": value.type}
    if isinstance(value, (float, complex)):
        return {type(value).__name__: repr(value)}
    if value is None or isinstance(value, (int, str)):
        return value
    if isinstance(value, torch.Generator):
        return None
    raise UnrecordableError(f"it takes a {type(value).__name__}")


def decode(value: Any, read: Callable[[str], bytes], as_reference: bool) -> Any:
    """A reference has every tensor on the CPU, and every float in double precision."""
    if isinstance(value, list):
        return [decode(each, read, as_reference) for each in value]
    if not isinstance(value, dict):
        return value
    if "data" in value:
        return _decode_tensor(value, read, as_reference)
    ((kind, text),) = value.items()
    if kind == "device":
        return torch.device("cpu" if as_reference else text)
    if kind == "constant":
        constant = getattr(torch, text)
        return (
            _widened(constant) if as_reference and isinstance(constant, torch.dtype) else constant
        )
    return float(text) if kind == "float" else complex(text)


def operator_named(name: str) -> Any:
    return reduce(getattr, name.split("."), torch.ops)


def multiplies(name: str) -> bool:
    """Tell whether the precision settings bear on an operator."""
    return any(word in name for word in ("mm", "conv", "attention", "rnn", "lstm", "linear"))


def duplicate(tensor: torch.Tensor) -> torch.Tensor:
    """Copy a decoded tensor, with its strides and its alignment."""
    storage = tensor.untyped_storage().clone()
    return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def as_bytes(tensor: torch.Tensor) -> bytes:
    whole = tensor.cpu().contiguous()
    return ctypes.string_at(whole.data_ptr(), whole.numel() * whole.element_size())


def from_bytes(data: bytes, dtype: torch.dtype) -> torch.Tensor:
    return torch.frombuffer(bytearray(data), dtype=dtype) if data else torch.empty(0, dtype=dtype)


def sample_places(count: int) -> torch.Tensor:
    """Spread places over a flat tensor, in no step with its rows."""
    if count <= SAMPLE:
        return torch.arange(count, device="cpu")
    return torch.arange(SAMPLE, device="cpu") * 2654435761 % count


def _span(shape: Any, strides: Any) -> int:
    return 0 if 0 in shape else 1 + sum((n - 1) * step for n, step in zip(shape, strides))  # noqa: B905


def _taken(values: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
    """Not every release can index floats of eight bits."""
    plain = values.view(torch.uint8) if values.element_size() == 1 else values
    return plain[places].view(values.dtype)


def _encode_tensor(tensor: torch.Tensor, store: Callable[[bytes], str]) -> dict[str, Any]:
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout is torch.strided
    if not is_plain or tensor.is_quantized or tensor.is_meta or tensor.is_conj():
        raise UnrecordableError("it takes a tensor that is not a plain, dense one")
    tensor = tensor.detach()
    values = tensor.as_strided([_span(tensor.shape, tensor.stride())], [1])
    if (tensor.is_floating_point() or tensor.is_complex()) and values.numel() > SAMPLE:
        # From the elements, since the gaps between them may hold anything.
        values = _taken(tensor.reshape(-1), sample_places(tensor.numel()).to(tensor.device))
    return {
        "data": store(as_bytes(values)),
        "dtype": str(tensor.dtype).removeprefix("torch."),
        "shape": list(tensor.shape),
        "strides": list(tensor.stride()),
        "offset": tensor.storage_offset() % max(_ALIGNMENT // tensor.element_size(), 1),
        "on": tensor.device.type,
    }


def _decode_tensor(
    stored: dict[str, Any], read: Callable[[str], bytes], as_reference: bool
) -> torch.Tensor:
    values = from_bytes(read(stored["data"]), getattr(torch, stored["dtype"]))
    span, offset = _span(stored["shape"], stored["strides"]), stored["offset"]
    if values.numel() < span:
        # Drawn by arithmetic, since a generator's sequence may change with PyTorch.
        places = torch.arange(min(span, _PERIOD)).add_(int(stored["data"][:6], 16))
        for _ in range(2):
            places = (places * 1103515245 + 12345) % (1 << 31)
            places ^= places >> 15
        values = _taken(values, places % values.numel()).repeat(span // _PERIOD + 1)[:span]
    dtype, device = (
        (_widened(values.dtype), "cpu") if as_reference else (values.dtype, stored["on"])
    )
    storage = torch.zeros(offset + span, dtype=dtype, device=device)
    storage[offset:] = values
    return storage.as_strided(stored["shape"], stored["strides"], offset)


def _widened(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype
