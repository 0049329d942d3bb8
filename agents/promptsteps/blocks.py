"""A message's content, which the API takes as a string or as a list of blocks."""

from typing import Any


def as_blocks(content: Any) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or [])


def text_of(content: Any) -> str:
    """Join the text blocks of `content`. They may be dicts or the SDK's own objects."""
    blocks = [block if isinstance(block, dict) else vars(block) for block in as_blocks(content)]
    return "".join(block["text"] for block in blocks if block["type"] == "text")
