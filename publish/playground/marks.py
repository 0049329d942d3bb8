"""What the playground shows of a prompt: its parts, their tokens, and a marked stretch."""

import re
from collections.abc import Sequence
from itertools import count, takewhile
from typing import Any

from promptsteps.builders import SEPARATOR
from promptsteps.support.content import estimate_tokens

MAX_MESSAGE_CHARS = 2000
Parts = list[tuple[str, str]]  # What made each piece of a prompt ("" for none), and its text.


def split(prompt: str, sources: Parts) -> Parts:
    """Find each source's text, longest first. A file may hold the separator, or another part."""
    parts = [("", prompt)]
    for source, text in sorted(sources, key=lambda each: -len(each[1])):
        for index, (owner, rest) in enumerate(parts):
            if text and not owner and text in rest:
                before, _, after = rest.partition(text)
                parts[index : index + 1] = [("", before), (source, text), ("", after)]
                break
    # Words that no method returned are a string in the class. Its number tells it from the next.
    named, numbers = [], count(1)
    for source, text in parts:
        for piece in [text] if source else re.split(f"({SEPARATOR})", text):
            plain = not source and re.search(r"\w", piece)
            named.append((f"string:{next(numbers)}" if plain else source, piece))
    return [part for part in named if part[1]]


def after_edit(before: Parts, parts: Parts) -> dict[str, Any]:
    """Mark from the first line that differs to the last, and list the lines that came and went."""
    old, new = _join(before).split("\n"), _join(parts).split("\n")
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    gone, came = old[head : len(old) - tail], new[head : len(new) - tail]
    start = sum(len(line) + 1 for line in new[:head])
    result = _marked(parts, start, start + len("\n".join(came)))
    earlier = dict(before)
    for part, (source, _) in zip(result["parts"], parts, strict=True):
        part["change"] = part["tokens"] - estimate_tokens(earlier.get(source, ""))
    return result | {
        "change": _tokens(parts) - _tokens(before),
        "added": _only_in(came, gone),
        "removed": _only_in(gone, came),
    }


def _only_in(lines: list[str], others: list[str]) -> str:
    no_news = {*others, *SEPARATOR.split("\n")}
    return "\n".join(line for line in lines if line not in no_news)[:MAX_MESSAGE_CHARS]


def a_minute_later(first: Parts, later: Parts, outside: bool) -> dict[str, Any]:
    """Mark the prefix that two prompts share. As in s05, the lines that changed can be a note."""
    old, new = (_join(parts).split("\n") for parts in (first, later))
    moved = set(old) ^ set(new) if outside else set()
    first, later = _without(moved, first), _without(moved, later)
    note = "\n".join(line for line in new if line in moved)
    shared = _shared(_join(first), _join(later))
    result = _marked([*later, ("note", note)] if note else later, 0, shared)
    reused = sum(estimate_tokens(part["pieces"][1]) for part in result["parts"])
    return result | {"reused": reused}


def _without(lines: set[str], parts: Parts) -> Parts:
    return [
        (source, "\n".join(line for line in text.split("\n") if line not in lines))
        for source, text in parts
    ]


def _marked(parts: Parts, start: int, end: int) -> dict[str, Any]:
    """Cut each part in three: before the marked stretch of the prompt, in it, and after it."""
    shown = []
    for source, text in parts:
        a, b = max(start, 0), max(end, 0)
        pieces = [text[:a], text[a:b], text[b:]]
        shown.append({"source": source, "pieces": pieces, "tokens": estimate_tokens(text)})
        start, end = start - len(text), end - len(text)
    return {"parts": shown, "tokens": _tokens(parts)}


def _join(parts: Parts) -> str:
    return "".join(text for _, text in parts)


def _tokens(parts: Parts) -> int:
    return sum(estimate_tokens(text) for _, text in parts)


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    same = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return sum(1 for _ in same)
