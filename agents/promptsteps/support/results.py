"""Cutting a tool's result down to what one request can carry."""

import re
from bisect import bisect
from collections.abc import Callable

from promptsteps.support.content import estimate_tokens
from promptsteps.support.errors import InputError

MAX_RESULT_CHARS = 30_000
# In a small context window a result gets this share of it. The prompt, three results and the
# model's reply then fit together.
WINDOW_SHARE = 1 / 6
CUT_MARKER = "\n[Cut: the middle is left out.]\n"
PAGE_MARKER = "\n[Cut: for the rest, call again with offset={}.]"
# The places to cut, the safest first: a line's end, what parts two fields or two Chinese words, a
# space beside a letter (a card number has spaces between its digits), and then any space.
_GAPS = [r"\n", r'[,;|\t"<>\u3000-\u9fff]', r"(?<=[a-zA-Z]) | (?=[a-zA-Z])", " "]


def page(rest: str, offset: int, tokens: int | None) -> str:
    """Return as much of `rest` as fits. `rest` is a text from its character `offset` onward."""
    if offset < 0 or (offset and not rest):
        raise InputError(f"There is no text at offset {offset}. The start is offset 0.")
    if _fits(rest, tokens):
        return rest

    def start(size: int) -> str:
        end = size - _to_a_gap(rest[size // 2 : size][::-1])
        return rest[:end] + PAGE_MARKER.format(offset + end)

    return _longest_that_fits(start, tokens)


def both_ends(text: str, tokens: int | None) -> str:
    """Return `text`, without its middle if it is too long. An error is often at the very end."""
    if _fits(text, tokens):
        return text

    def ends(size: int) -> str:
        head, tail = text[:size], text[-size:]
        head = head[: size - _to_a_gap(head[size // 2 :][::-1])]
        return head + CUT_MARKER + tail[_to_a_gap(tail[: size // 2]) :]

    return _longest_that_fits(ends, tokens)


def _to_a_gap(text: str) -> int:
    """Count the characters before the first place where it is safe to cut, or give 0 if none is.

    Masking (s12) can't recognise half of an address or of a card number, so a cut must split none.
    """
    found = (re.search(gap, text[:1000]) for gap in _GAPS)
    return next((each.start() for each in found if each), 0)


def _fits(result: str, tokens: int | None) -> bool:
    return len(result) <= MAX_RESULT_CHARS and not (tokens and estimate_tokens(result) > tokens)


def _longest_that_fits(cut: Callable[[int], str], tokens: int | None) -> str:
    """Return `cut(size)` for the largest size whose result fits."""
    sizes = range(1, MAX_RESULT_CHARS)
    return cut(bisect(sizes, False, key=lambda size: not _fits(cut(size), tokens)) or 1)
