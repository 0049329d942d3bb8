"""Reading what the model sent."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from promptsteps.blocks import text_of
from promptsteps.errors import RunError
from promptsteps.tools import seen

if TYPE_CHECKING:
    from anthropic.types import Message

NO_ANSWER = {
    "refusal": "The model refused to answer. Reword the question.",
    "max_tokens": "The reply was cut off at its token limit. Ask for less at a time.",
    "model_context_window_exceeded": "The reply was cut off: the context window is full. "
    "Ask about less at a time, or start a new conversation.",
}


def blocks(response: Message) -> list[Any]:
    """Return a reply's blocks to send back, thinking too, but no blank text: the API rejects it."""
    seen.start_reply()
    return [b.to_dict() for b in response.content if b.type != "text" or b.text.strip()]


def final_text(response: Message) -> str:
    """Return the answer in the model's last reply, or raise `RunError` to say why it has none."""
    reason = str(response.stop_reason)
    if reason not in ("end_turn", "stop_sequence"):
        raise RunError(NO_ANSWER.get(reason, f"The model stopped early ({reason}). Ask again."))
    if any(block.type == "tool_use" for block in response.content):  # From an unmended client.
        raise RunError("The reply ended on a tool call that was not marked as one. Ask again.")
    if not (text := text_of(response.content)).strip():
        raise RunError("The model's reply was empty. Ask again, or reword the question.")
    return text


def token_counts(response: Message) -> dict[str, int]:
    """Return a reply's token counts. The first three add up to the input. A missing one is 0."""
    fields = {
        "fresh": "input_tokens",
        "cache_write": "cache_creation_input_tokens",
        "cache_read": "cache_read_input_tokens",
        "output": "output_tokens",
    }
    return {kind: getattr(response.usage, name, 0) or 0 for kind, name in fields.items()}
