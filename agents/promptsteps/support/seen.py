"""What the model has seen of each file. A tool may replace only text that the model has seen."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from promptsteps.support.errors import InputError
from promptsteps.support.privacy import hide_keys
from promptsteps.support.results import page

# For each file: a hash of its text when it was read, and how many characters from its start the
# model was shown. The key is a hash of the path, since a stored conversation must hold no personal
# data. The pair is a list, as it is in JSON.
Readings = dict[str, list[str | int]]

current: ContextVar[Readings] = ContextVar("current")
# The files that became known during the running reply's calls. The model wrote all of those calls
# before it had any result, so none of them can rely on such a file.
_unsent: ContextVar[set[str] | None] = ContextVar("unsent", default=None)


@contextmanager
def keep_in(readings: Readings) -> Iterator[None]:
    """Have the tools use one conversation's readings during the block."""
    outer, outer_unsent = current.set(readings), _unsent.set(None)
    try:
        yield
    finally:
        current.reset(outer)
        _unsent.reset(outer_unsent)


def start_reply() -> None:
    """Note that a reply has come, so the model has seen every result so far."""
    if current.get(None) is not None:
        _unsent.set(set())


def show(readings: Readings, name: str, text: str, offset: int) -> str:
    """Return a page of a file's `text`, and note it. A page counts only if no gap precedes it."""
    text = hide_keys(text)
    result, end = page(text[offset:], offset)
    known = _characters_seen(readings, name, text)
    if known < len(text) and (unsent := _unsent.get()) is not None:
        unsent.add(name)
    readings[_hash(name)] = [_hash(text), max(known, end) if offset <= known else known]
    return result


def wrote(readings: Readings, name: str, text: str) -> None:
    """Note that the model knows all of `text`, so that it needn't read back what it wrote."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    readings[_hash(name)] = [_hash(text), len(text)]


def is_whole(readings: Readings, name: str, text: str) -> bool:
    return _characters_seen(readings, name, text) >= len(text) and name not in (_unsent.get() or ())


def require_whole(readings: Readings, name: str, text: str) -> None:
    """Refuse to replace a file's `text`, unless the model has seen all of it as it is now."""
    if is_whole(readings, name, text):
        return
    digest, characters = readings.get(_hash(name), ["", 0])
    if hide_keys(text) != text:
        why = "the file holds an API key, which you can't see. Use edit_file."
    elif not digest or name in (_unsent.get() or ()):
        why = "the file exists. Read it, then write it again with its text kept."
    elif digest != _hash(text):
        why = "the file has changed since it was read. Read it again."
    else:
        why = f"only its first {characters} characters were seen. Read on, or use edit_file."
    raise InputError(f"Not written: {why}")


def _characters_seen(readings: Readings, name: str, text: str) -> int:
    digest, characters = readings.get(_hash(name), ["", 0])
    return int(characters) if digest == _hash(text) else 0


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
