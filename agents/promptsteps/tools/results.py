"""A tool's result: cutting a long one, and logging a line for the call and a line for it."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec

from promptsteps.errors import InputError

if TYPE_CHECKING:
    from anthropic.types import ToolResultBlockParam, ToolUseBlock

log = logging.getLogger(__name__)

P = ParamSpec("P")

MAX_RESULT_CHARS = 30_000
CUT_MARKER = f"\n[Cut: a tool result holds at most {MAX_RESULT_CHARS:,} characters.]"
PAGE_MARKER = "\n[Cut: for the rest, call again with offset={}. A result holds {:,} characters.]"
PAGE_CHARS = MAX_RESULT_CHARS - 100  # This leaves room for the marker.


def clip(text: str) -> str:
    """Keep a tool result within its limit, marker included."""
    if len(text) <= MAX_RESULT_CHARS:
        return text
    return text[: MAX_RESULT_CHARS - len(CUT_MARKER)] + CUT_MARKER


def page(rest: str, offset: int) -> str:
    """Return what fits of `rest`, which starts at `offset`, and say how to get what follows."""
    if offset < 0 or (offset and not rest):
        raise InputError(f"There is no text at offset {offset}. The start is offset 0.")
    if len(rest) <= MAX_RESULT_CHARS:
        return rest
    return rest[:PAGE_CHARS] + PAGE_MARKER.format(offset + PAGE_CHARS, MAX_RESULT_CHARS)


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
