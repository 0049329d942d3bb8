"""Where gateways differ from Anthropic's API. It is mended here, so that no lesson has to."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from promptsteps.blocks import as_blocks, text_of
from promptsteps.model import transcript
from promptsteps.model.settings import chosen_window

if TYPE_CHECKING:
    import httpx2
    from anthropic import APIRequest, APIResponse, CallNext

log = logging.getLogger(__name__)

CUT = (
    "The server read only %s tokens, and seems to have cut the prompt to fit its window. The model "
    "may have missed your rules or earlier messages. For Ollama, raise OLLAMA_CONTEXT_LENGTH or "
    "the model's num_ctx. Or shorten AGENTS.md."
)
FINISHED = ("end_turn", "stop_sequence", "tool_use", "stop", "tool_calls", None)


def add_key_header(request: httpx2.Request) -> None:
    """Copy the bearer token, if a redirect left it, into `x-api-key`: some read only that."""
    request.headers.pop("x-api-key", None)
    if (bearer := request.headers.get("authorization", "")).startswith("Bearer "):
        request.headers["x-api-key"] = bearer.removeprefix("Bearer ")


def mark_last_block(request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
    """Move a top-level `cache_control`, which some gateways reject, to the last block."""
    if isinstance(body := request.json, dict) and "cache_control" in body and body.get("messages"):
        body = dict(body)
        mark, (*earlier, last) = body.pop("cache_control"), body["messages"]
        blocks = as_blocks(last["content"])
        if mark and blocks:
            blocks[-1] = {**blocks[-1], "cache_control": mark}
        request = request.copy(body=body | {"messages": [*earlier, last | {"content": blocks}]})
    return call_next(request)


def cap_reply(request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
    """Ask for at most a quarter of `CONTEXT_WINDOW`. Some servers keep `max_tokens` of it free."""
    body, most = request.json, (chosen_window() or 0) // 4
    if isinstance(body, dict) and 0 < most < body.get("max_tokens", 0):
        transcript.show(f"capped max_tokens from {body['max_tokens']} to {most}: CONTEXT_WINDOW")
        request = request.copy(body=body | {"max_tokens": most})
    return call_next(request)


def mend_reply(request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
    """Mend a gateway's reply before the SDK parses it, and tell --verbose what was changed."""
    import httpx2

    response = call_next(request)
    if response.status_code == 200 and request.path == "/v1/messages" and not request.stream:
        reply: Any = response.json()
        if changes := list(_mend(reply)):
            response.http_response = httpx2.Response(200, json=reply, request=response.http_request)
        for change in changes:
            transcript.show(f"mended: {change}")
        if "local" not in reply:  # Our own server refuses what doesn't fit.
            _warn_if_cut(request.json, reply.get("usage") or {})
    return response


def _warn_if_cut(body: Any, usage: dict[str, Any]) -> None:
    """Ollama cuts a long prompt in silence, but the count of tokens that it read gives it away.

    That is then exactly its window, a multiple of 512, or less than the words that were sent.
    """
    read = sum(count or 0 for name, count in usage.items() if name.endswith("input_tokens"))
    blocks = [block for message in body["messages"] for block in as_blocks(message["content"])]
    texts = [body.get("system"), blocks, *(b.get("content") for b in blocks if "tool_use_id" in b)]
    words = sum(len(text_of(text).split()) for text in texts)
    if read and (read % 512 == 0 or read == chosen_window() or read < words):
        log.warning(CUT, f"{read:,}")


def _mend(reply: dict[str, Any]) -> Iterator[str]:
    """Change `reply` into what Anthropic's API would have sent, and describe each change."""
    if reply["content"] is None:
        reply["content"] = []
        yield "content was null, and is now empty"
    ids = set()
    for block in reply["content"]:
        if block.get("type") == "text" and block.get("text") is None:
            block["text"] = ""
            yield "a text was null, and is now empty"
        if block.get("type") != "tool_use":
            continue
        if not isinstance(sent := block.get("input"), dict):
            block["input"] = {}
            with suppress(TypeError, ValueError):
                block["input"] = {**json.loads(sent)}
            yield f"a call's input was {sent!r}, and is now {block['input']}"
        if not block.get("id") or block["id"] in ids:
            block["id"] = f"toolu_{uuid4().hex}"
            yield f"a call had no id of its own, and is now {block['id']}"
        ids.add(block["id"])
    sent = reply.get("stop_reason")
    right = "tool_use" if ids else sent if sent == "stop_sequence" else "end_turn"
    if sent in FINISHED and sent != right:  # A reply that was cut off or refused keeps its label.
        reply["stop_reason"] = right
        yield f"stop_reason was {sent}, and is now {right}"
