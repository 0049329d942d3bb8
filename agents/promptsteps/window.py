"""Keeping each request within the model's context window, so that nothing is dropped in silence."""

from __future__ import annotations

import json
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from promptsteps.blocks import as_blocks, estimate_tokens, text_of

if TYPE_CHECKING:
    from anthropic import Anthropic

ASK_SECONDS = 10
REQUEST_SHARE = 0.9  # The rest of the window is the least that a reply gets.
MIN_RESULT_TOKENS = 100

# The tokens that each result of the latest reply's calls may take, if the window limits them.
result_room: ContextVar[int | None] = ContextVar("result_room", default=None)
_ollama_windows: dict[tuple[str, str], int | None] = {}


def ollama_window(client: Anthropic, model: str) -> int | None:
    """Ask Ollama for the window that it gives `model`. Any other server gives None."""
    from anthropic import APIError, APIStatusError

    key = str(client.base_url), model
    if key not in _ollama_windows:
        client = client.with_options(max_retries=0)
        try:
            if _loaded_models(client) is not None:  # Ollama states a window only once it is loaded.
                client.post("/api/generate", cast_to=object, body={"model": model, "stream": False})
                names = model.lower(), f"{model.lower()}:latest"
                loaded = [m for m in _loaded_models(client) or [] if m["name"].lower() in names]
                _ollama_windows[key] = loaded[0].get("context_length") if loaded else None
            _ollama_windows.setdefault(key, None)
        except APIError as error:  # The request itself will report this.
            if isinstance(error, APIStatusError) and error.request.method == "GET":
                _ollama_windows[key] = None
    return _ollama_windows.get(key)


def _loaded_models(client: Anthropic) -> list[dict[str, Any]] | None:
    try:
        listed = client.get("/api/ps", cast_to=object, options={"timeout": ASK_SECONDS})
    except ValueError:  # A gateway may answer an unknown route with no JSON.
        return None
    return listed.get("models") if isinstance(listed, dict) else None


def estimate_request(request: dict[str, Any]) -> int:
    """Estimate a request's tokens, on the high side."""
    texts = [text_of(request.get("system")), *map(json.dumps, request.get("tools", []))]
    for message in request["messages"]:
        texts += [f"<{message['role']}>", *map(_words, as_blocks(message["content"]))]
    return estimate_tokens("\n".join(texts))


def share_room(window: int, used: int, calls: int) -> None:
    """Give each call's result a share of what is free, and keep two shares for later steps."""
    share = int(window * REQUEST_SHARE - used) // (calls + 2)
    result_room.set(max(share, MIN_RESULT_TOKENS) if calls else None)


def _words(block: dict[str, Any]) -> str:
    if block["type"] == "tool_use":
        return f"{block['name']} {json.dumps(block['input'], ensure_ascii=False)}"
    return str(block.get("text") or block.get("thinking") or text_of(block.get("content")))
