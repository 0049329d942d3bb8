"""The API's rules for messages, checked while the builder that broke one can still be named."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anthropic.types import MessageParam


def blocks_of(message: Mapping[str, Any]) -> list[Any]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def find_fault(before: Sequence[MessageParam], after: Sequence[MessageParam]) -> str:
    """Say why these messages can't go around a question, or return an empty string."""
    question: MessageParam = {"role": "user", "content": "?"}
    messages = [*before, question, *after]
    if messages[-1]["role"] == "assistant":
        return (
            "ends the request on an assistant message, which the API rejects. Put examples in "
            "prepend_messages, or ask for the opening words in append_system."
        )
    waiting: set[str] = set()
    for message in messages:
        blocks = blocks_of(message)
        if message["role"] not in ("user", "assistant"):
            return f"adds a {message['role']} message. Put system text in append_system."
        if not blocks or any(b["type"] == "text" and not b["text"].strip() for b in blocks):
            return "adds an empty message. Return None when there is nothing to add."
        results = [b.get("tool_use_id") for b in blocks if b["type"] == "tool_result"]
        if set(results) != waiting or any(b["type"] == "text" for b in blocks[: len(results)]):
            return "splits a tool call from its result. Start the next message with the result."
        waiting = {b["id"] for b in blocks if b["type"] == "tool_use"}
    return ""
