"""Keeping each request within a small context window, so that nothing is dropped in silence."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from promptsteps.support import transcript
from promptsteps.support.content import as_blocks, estimate_tokens, text_of
from promptsteps.support.errors import WindowError
from promptsteps.support.failures import largest_part
from promptsteps.support.settings import chosen_window

if TYPE_CHECKING:
    from anthropic import Anthropic, APIRequest, APIResponse, CallNext

ASK_SECONDS = 10
REQUEST_SHARE = 0.9  # The rest of the window is the least that a reply gets.

_ollama_windows: dict[tuple[str, str], int | None] = {}  # What Ollama said, by its URL and model.


def fit_window(client: Anthropic, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
    """Refuse a request that can't fit a small window, and cap the reply of one that can."""
    if request.path != "/v1/messages" or not isinstance(body := request.json, dict):
        return call_next(request)
    if not (window := small_window(client, body["model"])):
        return call_next(request)
    if (size := estimate_request(body)) > window * REQUEST_SHARE:
        raise WindowError(
            f"Not sent: the request takes about {size:,} tokens, and the context window of "
            f"{window:,} must hold the reply too. {largest_part(body)} Or raise the window: "
            "OLLAMA_CONTEXT_LENGTH where Ollama starts, or CONTEXT_WINDOW if you set that."
        )
    # Some servers keep `max_tokens` of the window free, and Ollama drops text to make the room.
    if (most := min(window // 4, window - size)) < body["max_tokens"]:
        transcript.show(f"capped max_tokens from {body['max_tokens']} to {most}: the window")
        request = request.copy(body=body | {"max_tokens": most})
    return call_next(request)


def small_window(client: Anthropic, model: str) -> int | None:
    """Return Ollama's window or `CONTEXT_WINDOW`, whichever is less, if there is either."""
    is_gateway = client.base_url.host != "api.anthropic.com"
    windows = chosen_window(), _ollama_window(client, model) if is_gateway else None
    return min(filter(None, windows), default=None)


def _ollama_window(client: Anthropic, model: str) -> int | None:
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


def _words(block: dict[str, Any]) -> str:
    if block["type"] == "tool_use":
        return f"{block['name']} {json.dumps(block['input'], ensure_ascii=False)}"
    return str(block.get("text") or block.get("thinking") or text_of(block.get("content")))
