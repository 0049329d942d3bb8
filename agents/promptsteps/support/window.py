"""Keeping each request within the model's context window, so that nothing is dropped in silence.

The endpoint is asked how much fits and how much a text takes. A gateway may know neither.
"""

from __future__ import annotations

import json
from contextvars import ContextVar
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from promptsteps import local
from promptsteps.support import transcript
from promptsteps.support.content import as_blocks, estimate_tokens, text_of
from promptsteps.support.errors import WindowError
from promptsteps.support.failures import largest_part
from promptsteps.support.settings import chosen_window

if TYPE_CHECKING:
    from anthropic import Anthropic, APIRequest, APIResponse, CallNext

    from promptsteps.support.endpoint import Endpoint

ASK_SECONDS = 10
REQUEST_SHARE = 0.9  # The rest of the window is the least that a reply gets.
MIN_RESULT_TOKENS = 100

# The tokens that each result of the latest reply's calls may take, if the window limits them.
result_room: ContextVar[int | None] = ContextVar("result_room", default=None)
_ollama_windows: dict[tuple[str, str], int | None] = {}

ASSUMED_WINDOW = 200_000
_WINDOWS = {"claude-sonnet-5-6": 1_000_000, "claude-haiku-5-5": 1_000_000}  # For --show-prompt.


def fit_window(client: Anthropic, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
    """Refuse a request that can't fit, cap its reply, and limit the results of the calls in it."""
    if request.path != "/v1/messages" or not isinstance(body := request.json, dict):
        return call_next(request)
    # The local server counts tokens exactly, and itself refuses a request that is too long.
    is_local = body["model"] == local.model_name()
    if not (window := local.CONTEXT_TOKENS if is_local else _small_window(client, body["model"])):
        result_room.set(None)
        return call_next(request)
    size = 0 if is_local else estimate_request(body)
    if size > window * REQUEST_SHARE:
        raise WindowError(
            f"Not sent: the request takes about {size:,} tokens, and the context window of "
            f"{window:,} must hold the reply too. {largest_part(body)} Or raise the window: "
            "OLLAMA_CONTEXT_LENGTH where Ollama starts, or CONTEXT_WINDOW if you set that."
        )
    # Some servers keep `max_tokens` of the window free, and Ollama drops text to make the room.
    if (most := min(window // 4, window - size)) < body["max_tokens"] and not is_local:
        transcript.show(f"capped max_tokens from {body['max_tokens']} to {most}: the window")
        request = request.copy(body=body | {"max_tokens": most})
    response = call_next(request)
    if response.status_code == 200 and not request.stream:
        reply: Any = response.json()
        counted = [
            n or 0 for name, n in (reply.get("usage") or {}).items() if name[-6:] == "tokens"
        ]
        size += estimate_request({"messages": [reply | {"role": "assistant"}]})
        calls = sum(block.get("type") == "tool_use" for block in reply["content"] or [])
        _share_room(window, max(size, sum(counted)), calls)
    return response


def _small_window(client: Anthropic, model: str) -> int | None:
    """Return Ollama's window or `CONTEXT_WINDOW`, whichever is less, if there is either."""
    is_gateway = client.base_url.host != "api.anthropic.com"
    windows = chosen_window(), _ollama_window(client, model) if is_gateway else None
    return min(filter(None, windows), default=None)


def known_window(model: str, endpoint: Endpoint | None) -> int | None:
    """Return the model's context window in tokens, if a setting or the endpoint states it."""
    if model == local.model_name():
        return local.CONTEXT_TOKENS
    if window := _small_window(endpoint.client, model) if endpoint else chosen_window():
        return window
    return (_stated_window(model, endpoint) if endpoint else None) or _WINDOWS.get(model)


@lru_cache(maxsize=16)
def _stated_window(model: str, endpoint: Endpoint) -> int | None:
    from anthropic import APIError

    client = endpoint.client.with_options(max_retries=0, timeout=ASK_SECONDS)
    try:
        return getattr(client.models.retrieve(model), "max_input_tokens", None)
    except (APIError, ValueError):  # A gateway may answer an unknown route with no JSON.
        return None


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


def _share_room(window: int, used: int, calls: int) -> None:
    """Give each call's result a share of what is free, and keep two shares for later steps."""
    share = int(window * REQUEST_SHARE - used) // (calls + 2)
    result_room.set(max(share, MIN_RESULT_TOKENS) if calls else None)


def _words(block: dict[str, Any]) -> str:
    if block["type"] == "tool_use":
        return f"{block['name']} {json.dumps(block['input'], ensure_ascii=False)}"
    return str(block.get("text") or block.get("thinking") or text_of(block.get("content")))


@lru_cache(maxsize=128)
def count_system(system: str, endpoint: Endpoint) -> int | None:
    """Count what a system prompt adds to a request. Any API failure gives None."""
    from anthropic import APIError

    try:
        whole = count_request(endpoint, system=system, timeout=ASK_SECONDS)
        return whole and whole - _empty_request(endpoint)
    except APIError:
        return None


@lru_cache(maxsize=16)
def _empty_request(endpoint: Endpoint) -> int:
    """Count what a server adds to every request, such as the local model's examples."""
    return count_request(endpoint, timeout=ASK_SECONDS) or 0


def count_request(endpoint: Endpoint, **parts: Any) -> int | None:
    """Count the shortest request that has these parts, or return None if the endpoint can't."""
    from anthropic import NotFoundError

    parts = {name: value for name, value in parts.items() if value}
    try:
        counted = endpoint.client.messages.count_tokens(
            model=endpoint.model, messages=[{"role": "user", "content": "."}], **parts
        )
    except (NotFoundError, ValueError):
        return None
    # A gateway may send a web page, or always count 0. A word takes at least one token.
    tokens = getattr(counted, "input_tokens", None)
    return (
        tokens if type(tokens) is int and tokens >= len(parts.get("system", "").split()) else None
    )
