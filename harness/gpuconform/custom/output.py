"""What is kept of a command's output: its end, the last match of each regex, and its JSON."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_KEPT_BYTES = 16 << 20
_OVERLAP_BYTES = 1 << 20
_TAIL_BYTES = 3000
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_DOCUMENT_START = re.compile(r"^[ \t]*(?=\{\s*\"|\[\s*[-\d\"\[{])", re.MULTILINE)
_JSON_WINDOW = 1 << 12
_NOT_FINITE = re.compile(r"-?\b(?:nan|inf|infinity)\b", re.IGNORECASE)


class Malformed(NamedTuple):
    """What begins as a JSON document, and is none."""

    text: str


def compiled(regex: str) -> re.Pattern[str]:
    return re.compile(regex, re.MULTILINE)


def as_text(data: bytes | bytearray) -> str:
    """Decode, without colours, and with each redrawing of a progress line as a line."""
    text = data.decode("utf-8-sig", errors="replace")
    return _ESCAPE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


class Stream:
    def __init__(self, regexes: Iterable[str], noise: re.Pattern[str] | None) -> None:
        self._regexes, self._noise = list(regexes), noise
        self._data = bytearray()
        self.matches: dict[str, str] = {}
        """By regex: of its last match, the first group that took part, or else the whole."""

    def add(self, data: bytes) -> None:
        self._data += data
        if len(self._data) > _KEPT_BYTES:
            self.search()
            line_end = self._data.find(b"\n", len(self._data) - _OVERLAP_BYTES)
            del self._data[: line_end + 1 if line_end >= 0 else -_OVERLAP_BYTES]

    def search(self) -> None:
        text = self.text if self._regexes else ""
        for regex in self._regexes:
            end = 0
            for match in compiled(regex).finditer(text):
                self.matches[regex] = next((g for g in match.groups() if g is not None), match[0])
                end = match.end()
            # A regex for digits passes over the steps in which the figure had become NaN.
            if end and _NOT_FINITE.search(rest := text[end:].partition("\n")[2]):
                mended = (_NOT_FINITE.sub(number, rest) for number in ("0", "0.0", "0.0e+00"))
                if any(map(compiled(regex).search, mended)):
                    self.matches[regex] = "nan"

    @property
    def text(self) -> str:
        """As much of the end as is kept."""
        return self._noise.sub(" ", as_text(self._data)) if self._noise else as_text(self._data)

    def documents(self) -> Iterator[Any]:
        """Yield each JSON document that begins a line, whatever else was logged around it."""
        text, decoder, end = as_text(self._data), json.JSONDecoder(), 0
        while start := _DOCUMENT_START.search(text, end):
            end = start.end() + 1
            try:
                document, length = _decode(decoder, text, start.end())
            except (ValueError, RecursionError):
                following = _DOCUMENT_START.search(text, end, end + _JSON_WINDOW)
                yield Malformed(
                    text[start.end() : following.start() if following else end + _JSON_WINDOW]
                )
                continue
            end = start.end() + length
            if not text[end : end + 80].partition("\n")[0].strip():
                yield document


def _decode(decoder: json.JSONDecoder, text: str, start: int) -> tuple[Any, int]:
    """Try a short piece first: an error costs time in proportion to the text before it."""
    piece = text[start : start + _JSON_WINDOW]
    try:
        return decoder.raw_decode(piece)
    except json.JSONDecodeError as error:
        if "\n" in piece[error.pos :] or len(piece) < _JSON_WINDOW:
            raise
    document, end = decoder.raw_decode(text, start)
    return document, end - start


class Transcript:
    def __init__(self, regexes: Iterable[str] = (), noise: re.Pattern[str] | None = None) -> None:
        regexes = list(regexes)
        self.stdout, self.stderr = Stream(regexes, noise), Stream(regexes, noise)
        self._tail = b""

    def add(self, stream: Stream, data: bytes) -> None:
        stream.add(data)
        self._tail = (self._tail + data)[-_TAIL_BYTES:]

    def close(self) -> None:
        self.stdout.search()
        self.stderr.search()

    @property
    def tail(self) -> str:
        """The end of both streams, as they were interleaved."""
        return as_text(self._tail).strip()
