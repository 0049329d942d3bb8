"""What the server changes in a request before llama.cpp gets it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from promptsteps.support.content import as_blocks, text_of

Json = dict[str, Any]

_READABLE = ("text", "thinking", "redacted_thinking", "tool_use", "tool_result")
_SAYS_SO = re.compile(r"\w*Error:|Denied:")
_CONTROL_TOKEN = re.compile(r"<(\|\w+\|>|/?(?:tool_call|tool_response|think)>)")


def prepare(request: Json, reply_tokens: int) -> list[str]:
    """Change `request` in place, and return the changes that --verbose should name."""
    changes = []
    if (asked := request.get("max_tokens", 0)) > reply_tokens:
        changes.append(f"capped max_tokens from {asked} to {reply_tokens}")
        request["max_tokens"] = reply_tokens
    for message in request["messages"]:
        for block in as_blocks(message["content"]):
            # llama.cpp drops `is_error`, and then a failure could read as a success.
            if block.get("is_error") and not _SAYS_SO.match(text := text_of(block.get("content"))):
                block["content"] = f"Error: {text}"
                changes.append('began a failed result with "Error:"')
    request["messages"] = [part for each in request["messages"] for part in _in_order(each)]
    # Left whole, an `<|im_end|>` in a file would end the turn, and the rest could pose as the user.
    read = {name: request[name] for name in ("system", "tools", "messages") if name in request}
    text, found = _CONTROL_TOKEN.subn(r"< \1", json.dumps(read))
    if found:
        changes.append("put a space in each control token, such as <|im_end|>, to keep it text")
        request |= json.loads(text)
    return changes


def _in_order(message: Json) -> Iterator[Json]:
    """Give tool results a message of their own, since llama.cpp would put a note before them."""
    blocks = as_blocks(message["content"])
    results = [block for block in blocks if block["type"] == "tool_result"]
    for block in blocks + [inner for each in results for inner in as_blocks(each.get("content"))]:
        if block["type"] not in _READABLE:  # llama.cpp would drop a document without a word.
            raise ValueError(f"It reads only text, and this has a block of type {block['type']}.")
    for part in filter(None, [results, [block for block in blocks if block not in results]]):
        yield {"role": message["role"], "content": part}
