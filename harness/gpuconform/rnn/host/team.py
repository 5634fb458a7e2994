"""How threads share the strips of a sequence, phase after phase, without leaving native code.

A board holds a count for each strip: 2p while it awaits phase p, and 2p + 1 while a thread has it.
Each thread prefers its own strips, whose weights its cache holds, but takes any that is left
waiting. So no thread depends on another having started, and one alone finishes the work.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from gpuconform.rnn.host.native import emitted, jitable
from gpuconform.rnn.host.vectors import INDEX, MatrixArgument

Board = NDArray[np.int64]
BOARD = types.int64[:, ::1]
# Processors fetch cache lines in pairs, so counts lie two lines apart.
SPACING = 16
# Polls, a few microseconds in all: about what it costs to fetch another thread's weights.
PATIENCE = 10_000

_yield_processor = types.ExternalFunction("sched_yield", types.intc())


def new_board(strips: int) -> Board:
    return np.zeros((strips, SPACING), np.int64)


def _address(context: Any, builder: Any, values: Sequence[Any]) -> Any:
    return MatrixArgument(context, builder, BOARD, values[0]).address(values[1], INDEX(0))


@emitted
def _count(_: Any, board: Any, strip: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Sequence[Any]) -> Any:
        return builder.load_atomic(_address(context, builder, values), "acquire", 8, typ=INDEX)

    return types.int64(BOARD, types.intp), emit


@emitted
def _advance(_: Any, board: Any, strip: Any, count: Any) -> Any:
    """Add one to a strip's count if it is `count`, and tell whether it was."""

    def emit(context: Any, builder: Any, _: Any, values: Sequence[Any]) -> Any:
        address, old = _address(context, builder, values), values[2]
        outcome = builder.cmpxchg(address, old, builder.add(old, INDEX(1)), "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(BOARD, types.intp, types.int64), emit


@jitable
def claim(board: Board, phase: int, turn: int, direction: int, thread: int, threads: int) -> int:
    """Return the strip of a thread's `turn`, or -1 if another has taken it.

    It goes through its own in `direction`, and then through the others against that.
    """
    strips = len(board)
    first, end = strips * thread // threads, strips * (thread + 1) // threads
    is_own = turn < end - first
    if is_own:
        strip = first + turn if direction > 0 else end - 1 - turn
    else:
        strip = (end - 1 - turn if direction > 0 else first + turn) % strips
    for _ in range(1 if is_own else PATIENCE):
        if _count(board, strip) != 2 * phase:
            return -1
    return strip if _advance(board, strip, 2 * phase) else -1


@jitable
def finish(board: Board, phase: int, strip: int) -> None:
    _advance(board, strip, 2 * phase + 1)


@jitable
def await_all(board: Board, phase: int) -> None:
    for strip in range(len(board)):
        polls = 0
        while _count(board, strip) < 2 * phase + 2:
            polls += 1
            if polls > PATIENCE:
                _yield_processor()
