"""Replacing a file's text without losing a part of it, its encoding or its line ends."""

import codecs
import io
import json
import re
from collections import Counter
from difflib import SequenceMatcher

from promptsteps.errors import InputError
from promptsteps.tools.results import CUT_MARKER, MAX_RESULT_CHARS, PAGE_CHARS, PAGE_MARKER

LINE_END = re.compile(r"(\r\n|\r|\n)")


def refuse_if_cut(old: str, new: str) -> None:
    """Refuse a write that seems to come from a cut read, since it would lose the file's end."""
    for marker in (CUT_MARKER.strip(), PAGE_MARKER.partition("{")[0].strip()):
        if new.count(marker) > old.count(marker):
            raise InputError("Not written: the content has a [Cut: ...] marker. Read the rest.")
    for start in range(PAGE_CHARS, len(old) - (MAX_RESULT_CHARS - PAGE_CHARS), PAGE_CHARS):
        if _mostly_lost(old[start : start + MAX_RESULT_CHARS], old, new):
            raise InputError(
                "Not written: the file is longer than one read, and this would lose its text from"
                f" offset={start}. Read that and include it, or edit the file with shell."
                " To replace all of it on purpose, delete it first."
            )


def _mostly_lost(part: str, old: str, new: str) -> bool:
    samples = [part[at : at + 30] for at in range(0, len(part), len(part) // 20)]
    # Counted, because a sample may also occur in the text that was kept.
    lost = [2 * (old.count(each) - new.count(each)) >= part.count(each) for each in samples]
    return 2 * sum(lost) > len(lost)


def as_read(data: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()


def encode_like(data: bytes, text: str) -> bytes:
    """Encode `text` with the encoding, byte-order mark and line ends of `data`."""
    encoding: str = json.detect_encoding(data)
    if encoding in ("utf-16", "utf-32"):  # Name the byte order, or Python would use its own.
        encoding += "-le" if data.startswith(codecs.BOM_LE) else "-be"
    encoding = encoding.removesuffix("-sig")
    old = data.decode(encoding, "replace")
    if "\0" in old:  # It was not text.
        return text.encode()
    marks = old[: len(old) - len(old.lstrip("\ufeff"))]
    text = marks + text.lstrip("\ufeff") if marks else text
    return _with_line_ends_of(old, text).encode(encoding)


def _with_line_ends_of(old: str, new: str) -> str:
    """Give each kept line the end that it had in `old`, and each new line the commonest end."""
    before, after = LINE_END.split(old), LINE_END.split(new)
    old_ends, counts = before[1::2], Counter(before[1::2])
    usual = max(counts, key=counts.__getitem__, default="\n")
    origins = _origins(before[::2], after[::2]) if len(counts) > 1 else {}
    for line, end in enumerate(after[1::2]):
        if end == "\n":
            origin = origins.get(line, len(old_ends))
            after[2 * line + 1] = old_ends[origin] if origin < len(old_ends) else usual
    return "".join(after)


def _origins(old: list[str], new: list[str]) -> dict[int, int]:
    """Map each kept or edited line's number to the number that it had."""
    # Match the two ends first: among equal lines, difflib may pair the wrong ones.
    head = _equal_lines(old, new)
    tail = _equal_lines(old[head:][::-1], new[head:][::-1])
    origins = {n: n for n in range(head)}
    origins |= {len(new) - n: len(old) - n for n in range(1, tail + 1)}
    middle = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for _, a, a_end, b, b_end in middle.get_opcodes():
        origins |= {head + b + n: head + a + n for n in range(min(a_end - a, b_end - b))}
    return origins


def _equal_lines(old: list[str], new: list[str]) -> int:
    most = min(len(old), len(new))
    return next((n for n in range(most) if old[n] != new[n]), most)
