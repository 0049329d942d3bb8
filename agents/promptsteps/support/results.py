"""How much a tool's result may hold, and the pages of a long one."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable
from typing import TYPE_CHECKING

from promptsteps.support.content import estimate_tokens
from promptsteps.support.errors import InputError
from promptsteps.support.window import result_room

if TYPE_CHECKING:
    pass

MAX_RESULT_CHARS = 30_000
CUT_MARKER = "\n[Cut: the middle is left out. This result holds {:,} characters.]\n"
PAGE_MARKER = "\n[Cut: for the rest, call again with offset={}. This result holds {:,} characters.]"
MARKER_CHARS = 100


def page(rest: str, offset: int) -> tuple[str, int]:
    """Return what fits of `rest`, which starts at `offset`, and the offset at which that ends."""
    if offset < 0 or (offset and not rest):
        raise InputError(f"There is no text at offset {offset}. The start is offset 0.")
    if fits(rest):
        return rest, offset + len(rest)

    def start(size: int) -> str:
        return rest[:size] + PAGE_MARKER.format(offset + size, size)

    size = most_that_fits(start)
    return start(size), offset + size


def fits(result: str) -> bool:
    tokens = result_room.get()
    return len(result) <= MAX_RESULT_CHARS and not (tokens and estimate_tokens(result) > tokens)


def most_that_fits(cut: Callable[[int], str]) -> int:
    """Return the most characters that `cut` can keep, with its result still fitting."""
    sizes = range(2, MAX_RESULT_CHARS - MARKER_CHARS + 1)
    return sizes[bisect(sizes, False, key=lambda size: not fits(cut(size))) - 1]
