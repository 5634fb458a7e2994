"""What each kernel of ``barriers.kernel`` must leave in its rows, one row for each group."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gpuconform.loader import Source

SOURCE = Source.from_fixture("concurrency/spellings.h", "concurrency/barriers.kernel")
MOST_ITEMS = 1024

Rows = NDArray[np.uint32]
Oracle = Callable[[Rows, int, int], None]
"""Updates the rows in place, given ``active`` and ``rounds``."""


def rotate_values(rows: Rows, active: int, rounds: int) -> None:
    live = rows[:, :active]
    for turn in range(rounds):
        live[:] = 3 * live + np.roll(live, -(turn + 1), axis=1)


def one_cell(rows: Rows, active: int, rounds: int) -> None:
    first = rows[:, [active - 1]]
    second = rows[:, [0]] + np.uint32(rounds)
    third = second + rows[:, [active // 2]]
    rows += 3 * first + 5 * second + 7 * third


def reverse_in_global(rows: Rows, active: int, rounds: int) -> None:
    live = rows[:, :active]
    for _ in range(rounds):
        live += 2 * live[:, ::-1]


def tree_sum(rows: Rows, active: int, rounds: int) -> None:
    rows ^= rows[:, :active].sum(axis=1, dtype=np.uint32, keepdims=True) + np.uint32(rounds)


def repeated_scan(rows: Rows, active: int, rounds: int) -> None:
    for group, row in enumerate(rows):
        for _ in range((rounds + group) % 3):
            row[:active] = np.cumsum(row[:active], dtype=np.uint32)


def branch_by_group(rows: Rows, active: int, rounds: int) -> None:
    item = np.arange(rows.shape[1], dtype=np.uint32)
    tile = rows >> 8 * (rounds % 4) & 0xFF
    private = rows >> 8 * ((rounds + item) % 4) & 0xFF
    rows[1::2] += tile[1::2, (item + 1) % active]
    rows[0::2] -= tile[0::2, active - 1 - item % active]
    rows ^= private


def async_copies(rows: Rows, active: int, rounds: int) -> None:
    rows[:, :active] = rows[:, :active][:, ::-1] + np.uint32(rounds)
