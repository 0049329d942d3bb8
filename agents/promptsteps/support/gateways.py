"""Where gateways differ from Anthropic's API. It is mended here, so that no lesson has to."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from promptsteps.support import transcript
from promptsteps.support.content import as_blocks, well_formed

if TYPE_CHECKING:
    import httpx2
    from anthropic import APIRequest, APIResponse, CallNext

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


def mend_reply(request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
    """Mend a gateway's reply before the SDK parses it, and tell --verbose what was changed."""
    import httpx2

    response = call_next(request)
    if response.status_code == 200 and request.path == "/v1/messages" and not request.stream:
        reply: Any = response.json()
        if changes := list(_mend(reply, request.json)):
            response.http_response = httpx2.Response(200, json=reply, request=response.http_request)
        for change in changes:
            transcript.show(f"mended: {change}")
    return response


def _mend(reply: dict[str, Any], request: Any) -> Iterator[str]:
    """Change `reply` into what Anthropic's API would have sent, and describe each change."""
    if reply["content"] is None:
        reply["content"] = []
        yield "content was null, and is now empty"
    if (text := json.dumps(reply, ensure_ascii=False)) != well_formed(text):
        reply |= json.loads(well_formed(text))
        yield "half of a character is now a question mark"
    ids = {b.get("id") for message in request["messages"] for b in as_blocks(message["content"])}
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
    calls = any(block.get("type") == "tool_use" for block in reply["content"])
    right = "tool_use" if calls else sent if sent == "stop_sequence" else "end_turn"
    if sent in FINISHED and sent != right:  # A reply that was cut off or refused keeps its label.
        reply["stop_reason"] = right
        yield f"stop_reason was {sent}, and is now {right}"
