"""Many forms in few programs, because compiling costs far more than running."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gpuconform.backends import Buffer, DriverError, Kernel, KernelDevice
from gpuconform.checks import (
    Guarded,
    NonconformanceError,
    assert_exact,
    assert_within,
    require,
    sized,
    sub_case,
)
from gpuconform.device import Dim3, Launch
from gpuconform.loader import Source
from gpuconform.target import OPENCL_C
from gpuconform_suite.shared.foreseen import has_ended_a_worker, risking
from gpuconform_suite.shared.forms import DTYPES, Array, Form

Batch = tuple[Form, ...]

# One group size and small grids, or PoCL compiles each kernel again.
_GROUP = 64
_ELEMENTS_PER_LAUNCH = 16384
_SMALL_BATCH = 32
_SCAFFOLD = Source.from_fixture("numerics/schar.h", "numerics/table.kernel")
_EVALUATE = """__attribute__((noinline)) static void evaluate(
    int form, size_t item, GLOBAL uchar *results,
    GLOBAL const uchar *xs, GLOBAL const uchar *ys, GLOBAL const uchar *zs)"""
_CALL = "    default: evaluate(form, item, results, xs, ys, zs);"


@dataclass(frozen=True)
class Outputs:
    """What one expression gave for a list of operands: a row for each distinct set of results."""

    what: str
    operands: Sequence[Array]
    values: Array
    widths: Array
    lanes: Array

    @property
    def inputs(self) -> dict[str, Array]:
        """What a failure quotes about the wrong element."""
        named = dict(zip("xyz", self.operands, strict=False))
        return named | {"width": self.widths, "lane": self.lanes}

    def assert_exact(self, expected: ArrayLike) -> None:
        assert_exact(self.values, expected, self.what, self.inputs)

    def assert_within(self, expected: ArrayLike, bound: ArrayLike) -> None:
        assert_within(self.values, expected, bound, self.what, self.inputs)


class Table:
    """Forms that are built together, at most ``batch`` to a program, on first use.

    A program that fails to build is halved, until only the forms at fault are left failing. If its
    build ended a worker, the next ones build each form alone.
    A ``bulky`` form gets a program of its own from a compiler that is slow with large ones.
    """

    def __init__(
        self,
        forms: Iterable[Form],
        header: Source | None = None,
        batch: int = 800,
        bulky: Iterable[Form] = (),
    ) -> None:
        self._forms = tuple(dict.fromkeys(forms))
        self._header = header or Source("")
        self._batch = batch
        self._bulky = frozenset(bulky)
        self._homes: dict[Form, Batch] = {}
        self._built: dict[Form, tuple[Kernel, int]] = {}

    def sources(self) -> Iterator[Source]:
        return map(self._source, _batches(self._forms, self._batch))

    def content(self, forms: Iterable[Form]) -> object:
        """Return what the kernel of some forms is made of, whichever others share it."""
        return self._header, _SCAFFOLD, [repr(tuple(form)) for form in forms]

    def run(self, device: KernelDevice, form: Form, operands: Sequence[Array]) -> Array:
        """Apply a form to arrays that hold a vector in each row."""
        require(device, *sorted(form.capabilities))
        kernel, index = self._kernel(device, form)
        count, stride = len(operands[0]), 4 if form.width == 3 else form.width
        out = Guarded(device, DTYPES[form.result], (count, stride))
        buffers = [_upload(device, operand, stride) for operand in operands]
        unused = buffers[:1] * (3 - len(buffers))
        group = min(_GROUP, kernel.group_size_limit)
        shape = Launch(Dim3(-(-count // group)), Dim3(group))
        kernel.launch(shape, np.int32(index), np.uint32(count), out.buffer, *buffers, *unused)
        return out.read()[:, : form.width]

    def judge_each(
        self,
        device: KernelDevice,
        forms: Batch,
        operands: Sequence[Array],
        judge: Callable[[Outputs], None],
        alike: bool = False,
    ) -> Array:
        """Apply one expression to flat arrays, and judge each of its widths as a sub-case.

        With ``alike``, all lanes of a vector hold the same operands. Return the distinct rows of
        results that passed.
        """
        what, count = heading(forms), len(operands[0])
        passed: dict[bytes, Array] = {}

        def judge_width(form: Form) -> None:
            spread = self._alike if alike or form.has_scalar_operand else self._staggered
            rows: dict[bytes, tuple[Array, Array]] = {}
            for values, lanes in spread(device, form, operands):
                if (key := values.tobytes()) not in passed:
                    rows.setdefault(key, (values, np.broadcast_to(lanes, count) % form.width))
            if rows:
                values, lanes = map(np.array, zip(*rows.values(), strict=True))
                with _counting_operands():
                    judge(Outputs(what, operands, values, np.array(form.width), lanes))
                passed.update(zip(rows, values, strict=True))

        for form in forms:
            sub_case(form.label, judge_width, form)
        return np.array(list(passed.values()))

    def _alike(
        self, device: KernelDevice, form: Form, operands: Sequence[Array]
    ) -> Iterator[tuple[Array, Array]]:
        vectors = [np.repeat(operand[:, None], form.width, axis=1) for operand in operands]
        return zip(self.run(device, form, vectors).T, np.arange(form.width), strict=True)

    def _staggered(
        self, device: KernelDevice, form: Form, operands: Sequence[Array]
    ) -> Iterator[tuple[Array, Array]]:
        """Yield results and their positions, with each operand in as many lanes as is cheap."""
        count, width = len(operands[0]), form.width
        passes = sized(device, min(width, -(-_ELEMENTS_PER_LAUNCH // count)), interpreter=1)
        period = count + (1 - count) % width  # Each pass starts one lane later than the last.
        shape = (-(-passes * period // width), width)
        vectors = [np.resize(np.resize(operand, period), shape) for operand in operands]
        results = self.run(device, form, vectors).reshape(-1)
        for start in range(0, passes * period, period):
            yield results[start : start + count], np.arange(start, start + count)

    def _kernel(self, device: KernelDevice, form: Form) -> tuple[Kernel, int]:
        if not self._homes:
            usable = tuple(f for f in self._forms if f.capabilities <= device.capabilities)
            if device.favours_large_programs:
                self._settle(_batches(usable, self._batch))
            else:
                shared = tuple(form for form in usable if form not in self._bulky)
                self._settle([*_batches(shared, _SMALL_BATCH), *((f,) for f in self._bulky)])
        while form not in self._built:
            self._build_or_halve(device, self._homes[form])
        return self._built[form]

    def _build_or_halve(self, device: KernelDevice, batch: Batch) -> None:
        # A small switch may be lifted out of the loop over work-items, which is then vectorised.
        is_large = len(batch) > _SMALL_BATCH and device.favours_large_programs
        source = self._source(batch, out_of_line=is_large and device.dialect is OPENCL_C)
        if len(batch) > 1 and has_ended_a_worker(source.text):
            self._settle((form,) for form in batch)
            return
        try:
            with risking(source.text):
                kernel = device.kernel(source, "apply")
        except DriverError as error:
            if error.sticky or len(batch) == 1:
                raise
            self._settle([batch[: len(batch) // 2], batch[len(batch) // 2 :]])
        else:
            self._built |= {form: (kernel, index) for index, form in enumerate(batch)}

    def _settle(self, batches: Iterable[Batch]) -> None:
        self._homes |= {form: batch for batch in batches for form in batch}

    def _source(self, batch: Batch, out_of_line: bool = False) -> Source:
        """PoCL compiles a kernel's body three times over, and a function that it calls once."""
        # With the first as the default, a form that is alone has no branch around it.
        labels = ["default", *(f"case {index}" for index in range(1, len(batch)))]
        cases = "\n".join(
            f"    {label}: {{ {form.statements()} break; }}"
            for label, form in zip(labels, batch, strict=True)
        )
        kernel = _SCAFFOLD.text.replace("\nFORMS\n", f"\n{_CALL if out_of_line else cases}\n")
        if out_of_line:
            kernel = f"{_EVALUATE};\n{kernel}\n{_EVALUATE}\n{{ switch (form) {{\n{cases}\n}} }}\n"
        return replace(self._header, text=f"{self._header.text}\n{kernel}")


class HasForms(Protocol):
    @property
    def forms(self) -> Batch: ...


Entry = TypeVar("Entry", bound=HasForms)


def usable(device: KernelDevice, entries: list[Entry]) -> list[Entry]:
    """Leave out what needs a type that the device lacks, unless the whole check must skip."""
    return [e for e in entries if e.forms[0].capabilities <= device.capabilities] or entries


def heading(forms: Batch) -> str:
    """Name an expression at all of its widths."""
    return f"`{forms[0].text}` on {forms[0].operands[0]}"


@contextmanager
def _counting_operands() -> Iterator[None]:
    """Measure a failure in operands, since the number of distinct rows varies with the failure."""
    try:
        yield
    except NonconformanceError as error:
        if error.wrong is not None:
            error.spanning(np.asarray(error.wrong.any(axis=0)))
        raise


def _batches(forms: Batch, size: int) -> list[Batch]:
    return [forms[start : start + size] for start in range(0, len(forms), size)]


def _upload(device: KernelDevice, vectors: Array, stride: int) -> Buffer:
    """A vector of three takes the room of four. The spare lane repeats the first."""
    spare = vectors[:, : stride - vectors.shape[1]]
    return device.upload(np.hstack([vectors, spare]).ravel())
