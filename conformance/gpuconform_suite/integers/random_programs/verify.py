"""Comparing a device's run of a program with Python's, and shrinking a mismatch."""

import re
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpuconform.backends import DriverError, KernelDevice
from gpuconform.checks import NonconformanceError
from gpuconform.tolerance import differing
from gpuconform_suite.integers.random_programs.program import Program
from gpuconform_suite.integers.random_programs.statements import Block, block_text, simpler_blocks
from gpuconform_suite.shared.forms import Array


def verify(device: KernelDevice, program: Program, inputs: Array, shrink_seconds: float) -> None:
    mismatch = _mismatch(device, program, inputs)
    if mismatch is None:
        return

    def still_fails(body: Block) -> bool:
        nonlocal mismatch
        try:
            found = _mismatch(device, replace(program, body=body), inputs)
        except DriverError as error:
            if error.sticky:
                raise
            return False
        mismatch = found or mismatch
        return found is not None

    shrink(program.body, still_fails, time.monotonic() + shrink_seconds)
    raise mismatch


def shrink(body: Block, still_fails: Callable[[Block], bool], deadline: float) -> Block:
    """Return the smallest failing body that is found in time."""
    tried = {body}
    candidates = simpler_blocks(body)
    while time.monotonic() < deadline and (candidate := next(candidates, None)) is not None:
        if candidate not in tried:
            tried.add(candidate)
            if still_fails(candidate):
                body, candidates = candidate, simpler_blocks(candidate)
    return body


def _mismatch(device: KernelDevice, program: Program, inputs: Array) -> NonconformanceError | None:
    actual, expected = program.execute(device, inputs), program.evaluate(inputs)
    if not (wrong := differing(actual, expected)).any():
        return None
    item, column = np.argwhere(wrong)[0]
    cell, text = program.cells[column], block_text(program.body)
    wanted, got = (f"{int(values[item, column]):#x}" for values in (expected, actual))
    mentioned = set(re.findall(r"[a-z]\w*(?:\.\w+)?", text)) | {cell.name.partition("[")[0]}
    before = ", ".join(
        f"{c.kind.name} {c.name} = {c.kind.wrap(value)}"
        for c, value in zip(program.cells, inputs[item].tolist(), strict=True)
        if {c.name, c.name[0]} & mentioned
    )
    message = (
        f"work-item {item} ends with {cell.name} = {got}, not {wanted}, after\n"
        f"{text}starting from {before}"
    )
    return NonconformanceError("wrong-value", message, expected=wanted, actual=got)
