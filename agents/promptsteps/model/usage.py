"""The token counts in a reply."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anthropic.types import Message


def token_counts(response: Message) -> dict[str, int]:
    """The whole input is the first three together. A gateway may leave any of them out."""
    fields = {
        "fresh": "input_tokens",
        "cache_write": "cache_creation_input_tokens",
        "cache_read": "cache_read_input_tokens",
        "output": "output_tokens",
    }
    return {kind: getattr(response.usage, name, 0) or 0 for kind, name in fields.items()}
