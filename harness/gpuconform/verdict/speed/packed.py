"""Holding the two million figures of a large fleet in a few hundred megabytes."""

import marshal
from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache
from typing import Any, TypeVar

Key = TypeVar("Key", bound=Hashable)
Row = tuple[Any, ...]


class Packed(Mapping[Key, Row]):
    """Rows of plain values, kept as bytes. Devices with the same keys share one index of them."""

    __slots__ = ("_places", "_rows")

    def __init__(self, rows: Mapping[Key, Row]) -> None:
        self.__setstate__((tuple(rows), tuple(marshal.dumps(tuple(r)) for r in rows.values())))

    def __getitem__(self, key: Key) -> Row:
        row: Row = marshal.loads(self._rows[self._places[key]])
        return row

    def __iter__(self) -> Iterator[Key]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._rows)

    def __getstate__(self) -> tuple[tuple[Key, ...], tuple[bytes, ...]]:
        return tuple(self._places), self._rows

    def __setstate__(self, state: tuple[tuple[Key, ...], tuple[bytes, ...]]) -> None:
        self._places: dict[Any, int] = _places_of(state[0])
        self._rows = state[1]


@lru_cache(maxsize=256)
def _places_of(keys: tuple[Hashable, ...]) -> dict[Hashable, int]:
    return {key: place for place, key in enumerate(keys)}
