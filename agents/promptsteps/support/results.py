"""Cutting a tool's result down to what one request can carry."""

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


def page(rest: str, offset: int, tokens: int | None) -> str:
    """Return as much of `rest` as fits. `rest` is a text from its character `offset` onward."""
    if offset < 0 or (offset and not rest):
        raise InputError(f"There is no text at offset {offset}. The start is offset 0.")
    if _fits(rest, tokens):
        return rest
    return _longest_that_fits(lambda size: rest[:size] + PAGE_MARKER.format(offset + size), tokens)


def both_ends(text: str, tokens: int | None) -> str:
    """Return `text`, without its middle if it is too long. An error is often at the very end."""
    if _fits(text, tokens):
        return text
    return _longest_that_fits(lambda size: text[:size] + CUT_MARKER + text[-size:], tokens)


def _fits(result: str, tokens: int | None) -> bool:
    return len(result) <= MAX_RESULT_CHARS and not (tokens and estimate_tokens(result) > tokens)


def _longest_that_fits(cut: Callable[[int], str], tokens: int | None) -> str:
    """Return `cut(size)` for the largest size whose result fits."""
    sizes = range(1, MAX_RESULT_CHARS)
    return cut(bisect(sizes, False, key=lambda size: not _fits(cut(size), tokens)) or 1)
