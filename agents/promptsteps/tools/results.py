"""A tool's result: cutting a long one, and logging a line for the call and a line for it."""

from __future__ import annotations

import logging
from bisect import bisect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec

from promptsteps.blocks import estimate_tokens, well_formed
from promptsteps.errors import InputError
from promptsteps.keys import hide_keys
from promptsteps.window import result_room

if TYPE_CHECKING:
    from anthropic.types import ToolResultBlockParam, ToolUseBlock

log = logging.getLogger(__name__)

P = ParamSpec("P")

MAX_RESULT_CHARS = 30_000
CUT_MARKER = "\n[Cut: the middle is left out. This result holds {:,} characters.]\n"
PAGE_MARKER = "\n[Cut: for the rest, call again with offset={}. This result holds {:,} characters.]"
MARKER_CHARS = 100


def clip(text: str) -> str:
    """Hide API keys in a tool result, and cut a long one. An error is often at the end: keep it."""
    text = well_formed(hide_keys(text))
    if _fits(text):
        return text

    def ends(size: int) -> str:
        return text[: size // 2] + CUT_MARKER.format(size) + text[-size // 2 :]

    return ends(_most_that_fits(ends))


def page(rest: str, offset: int) -> tuple[str, int]:
    """Return what fits of `rest`, which starts at `offset`, and the offset at which that ends."""
    if offset < 0 or (offset and not rest):
        raise InputError(f"There is no text at offset {offset}. The start is offset 0.")
    if _fits(rest):
        return rest, offset + len(rest)

    def start(size: int) -> str:
        return rest[:size] + PAGE_MARKER.format(offset + size, size)

    size = _most_that_fits(start)
    return start(size), offset + size


def _fits(result: str) -> bool:
    tokens = result_room.get()
    return len(result) <= MAX_RESULT_CHARS and not (tokens and estimate_tokens(result) > tokens)


def _most_that_fits(cut: Callable[[int], str]) -> int:
    sizes = range(2, MAX_RESULT_CHARS - MARKER_CHARS + 1)
    return sizes[bisect(sizes, False, key=lambda size: not _fits(cut(size))) - 1]


def show_call(call: ToolUseBlock) -> None:
    log.info("> %s %.200s", call.name, call.input)


def shown(run: Callable[P, ToolResultBlockParam]) -> Callable[P, ToolResultBlockParam]:
    """Decorate a function that takes a tool call and returns its result."""

    @wraps(run)
    def showing(*args: P.args, **kwargs: P.kwargs) -> ToolResultBlockParam:
        given: list[Any] = [*args, *kwargs.values()]
        show_call(next(each for each in given if getattr(each, "type", "") == "tool_use"))
        result = run(*args, **kwargs)
        text = " ".join(str(result.get("content", ""))[:1000].split())
        if result.get("is_error"):
            log.info("  failed: %.300s", text)
        else:
            log.info("  %.100s%s", text, "..." if len(text) > 100 else "")
        return result

    return showing
