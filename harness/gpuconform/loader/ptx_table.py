"""PTX in memory, keyed by compute capability."""

import threading

from gpuconform.loader.compression import decompress_ptx

Capability = tuple[int, int]
UNLABELLED: Capability = (1, 0)


class PtxTable:
    """Plain (``str``) or compressed (``bytes``) PTX; a frame is expanded once, on first use."""

    def __init__(self) -> None:
        self._stored: dict[Capability, str | bytes] = {}
        self._expanded: dict[bytes, str] = {}
        self._lock = threading.Lock()

    def add(self, ptx: str | bytes, capability: Capability = UNLABELLED) -> None:
        """Store an entry, replacing any with the same key."""
        self._stored[capability] = ptx

    @property
    def capabilities(self) -> list[Capability]:
        return sorted(self._stored)

    def best_for(self, device: Capability) -> Capability | None:
        """Return the highest key that is not above the device's capability."""
        return max((key for key in self._stored if key <= device), default=None)

    def original_text(self, major: int, minor: int) -> str | bytes | None:
        """Return the entry with exactly this key, as it was stored."""
        return self._stored.get((major, minor))

    def original_default_text(self) -> str | bytes | None:
        """Return the entry with the lowest key, as it was stored."""
        return self._stored[min(self._stored)] if self._stored else None

    def text(self, major: int, minor: int) -> str | None:
        return self._expand(self.original_text(major, minor))

    def default_text(self) -> str | None:
        return self._expand(self.original_default_text())

    def _expand(self, entry: str | bytes | None) -> str | None:
        if not isinstance(entry, bytes):
            return entry
        with self._lock:
            if entry not in self._expanded:
                self._expanded[entry] = decompress_ptx(entry)
            return self._expanded[entry]
