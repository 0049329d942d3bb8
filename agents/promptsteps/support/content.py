"""A message's content, which the API takes as a string or as a list of blocks."""

import math
import string
from typing import Any


def as_blocks(content: Any) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or [])


def text_of(content: Any) -> str:
    """Join the text blocks of `content`. They may be dicts or the SDK's own objects."""
    blocks = [block if isinstance(block, dict) else vars(block) for block in as_blocks(content)]
    return "".join(block["text"] for block in blocks if block["type"] == "text")


def well_formed(text: str) -> str:
    """Replace each lone surrogate with `?`. A file's name or a reply can hold one; UTF-8 can't."""
    return text.encode(errors="replace").decode()


def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens, on the high side. Digits, marks and Chinese cost the most."""
    plain = text.encode("ascii", "ignore")
    marks = len(plain.translate(None, f"{string.ascii_letters} ".encode()))
    other_bytes = len(text.encode(errors="replace")) - len(plain)
    return math.ceil((len(plain) - marks) / 3.5 + marks + other_bytes * 2 / 3)
