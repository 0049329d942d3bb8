"""What the model has seen of each file. A tool may replace only text that the model has seen."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from promptsteps.errors import InputError

# For each file: a hash of its text when it was read, and how many characters from its start the
# model was shown. The key is a hash of the path, since a stored conversation must hold no personal
# data. The pair is a list, as it is in JSON.
Readings = dict[str, list[str | int]]

current: ContextVar[Readings] = ContextVar("current")


@contextmanager
def keep_in(readings: Readings) -> Iterator[None]:
    """Have the tools use one conversation's readings during the block."""
    outer = current.set(readings)
    try:
        yield
    finally:
        current.reset(outer)


def record(readings: Readings, name: str, text: str, start: int, end: int) -> None:
    """Note that the model was shown `text[start:end]`. A part counts only if no gap precedes it."""
    known = _characters_seen(readings, name, text)
    readings[_hash(name)] = [_hash(text), max(known, end) if start <= known else known]


def is_whole(readings: Readings, name: str, text: str) -> bool:
    return _characters_seen(readings, name, text) >= len(text)


def require_whole(readings: Readings, name: str, text: str) -> None:
    """Refuse to replace a file's `text`, unless the model has seen all of it as it is now."""
    if is_whole(readings, name, text):
        return
    if _hash(name) not in readings:
        raise InputError(
            "Not written: the file exists. Read it, then write it again with its text kept."
        )
    if readings[_hash(name)][0] != _hash(text):
        raise InputError("Not written: the file has changed since it was read. Read it again.")
    raise InputError(
        f"Not written: only the first {readings[_hash(name)][1]} characters of the file were seen. "
        "Read on from that offset, or use edit_file."
    )


def _characters_seen(readings: Readings, name: str, text: str) -> int:
    digest, characters = readings.get(_hash(name), ["", 0])
    return int(characters) if digest == _hash(text) else 0


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
