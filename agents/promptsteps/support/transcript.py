"""`--verbose`: each request and reply, in a form made for reading."""

from __future__ import annotations

import json
import logging
from collections import deque
from collections.abc import Iterator
from os.path import commonprefix
from typing import TYPE_CHECKING, Any

from promptsteps.support import output
from promptsteps.support.content import as_blocks

if TYPE_CHECKING:
    from anthropic import APIRequest, APIResponse, CallNext

log = logging.getLogger("promptsteps.transcript")

CALL_SETTINGS = ("messages", "system", "tools", "stream")


def is_on() -> bool:
    """Say whether --verbose was given. A program's root logger at DEBUG doesn't count."""
    return log.level == logging.DEBUG


def show(*lines: str) -> None:
    if is_on():
        log.debug("%s", "\n".join(lines))


class Transcript:
    """SDK middleware that prints each request and reply, less what it has printed before."""

    def __init__(self) -> None:
        self.sent: set[int] = set()  # A hash of each request, to know its conversation again.
        self.read: deque[str] = deque([""], maxlen=20)  # The local model's texts, as last shown.

    def __call__(self, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        if request.path != "/v1/messages" or not isinstance(request.json, dict):
            return call_next(request)
        if is_on():
            show(*(["── request, again"] if request.retries_taken else self._request(request.json)))
        with output.spinner("Waiting for the answer"):
            response = call_next(request)
        if is_on() and not request.stream:
            show(*self._reply(response))
        return response

    def _request(self, body: dict[str, Any]) -> Iterator[str]:
        messages = body["messages"]
        hashes = [hash(_unmarked([body.get("system"), body.get("tools")]))]
        for message in messages:
            hashes.append(
                hash((hashes[-1], message["role"], _unmarked(as_blocks(message["content"]))))
            )
        known = max((n for n, each in enumerate(hashes[:-1]) if each in self.sent), default=0)
        self.sent.add(hashes[-1])

        settings = {name: value for name, value in body.items() if name not in CALL_SETTINGS}
        yield f"── request: {_pairs(settings)}"
        if known:
            known += messages[known]["role"] == "assistant"  # It was shown as the reply.
            yield f"(the same system prompt, tools and {known} messages, then)"
        else:
            yield from _part("system", body.get("system", []))
            for tool in body.get("tools", []):
                schema = f"input_schema: {_json(tool.get('input_schema'))}"
                yield from _part(f"tool {tool.get('name')}", f"{tool.get('description')}\n{schema}")
        for message in messages[known:]:
            yield from _part(message["role"], message["content"])

    def _reply(self, response: APIResponse[Any]) -> Iterator[str]:
        if response.status_code != 200:
            yield f"── reply: HTTP {response.status_code}"
            return
        reply: Any = response.json()
        if local := reply.get("local") or {}:
            yield from self._local_text(local["read"], local["wrote"])
        yield f"── reply: stop_reason={reply.get('stop_reason')}"
        yield from _part("assistant", reply["content"])
        yield f"usage: {_pairs(reply.get('usage') or {})}"
        yield from (f"the local server {change}" for change in local.get("changes", []))

    def _local_text(self, read: str, wrote: str) -> Iterator[str]:
        """Show the text that the local model read, less the lines that were shown before."""
        known = max(commonprefix([read, old]).count("\n") for old in self.read)  # noqa: RUF071
        self.read.append(read + wrote)
        yield "── the local model"
        title = f"read a text above up to line {known}, then" if known else "read"
        yield from _part(title, read.split("\n", known)[-1])
        yield from _part("wrote", wrote.strip())


def _part(title: str, content: Any) -> Iterator[str]:
    if blocks := as_blocks(content):
        yield f"{title}:"
    for block in blocks:  # With a margin, a file's text can't be mistaken for one of our headings.
        yield from (f"  │ {line}".rstrip() for line in _words(block).split("\n"))


def _words(block: dict[str, Any]) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text.removesuffix("\n") + ("\n[cache_control]" * ("cache_control" in block))
        case {"type": "thinking", "thinking": text}:
            return f"[thinking] {text}"
        case {"type": "tool_use", "id": call, "name": name, "input": arguments}:
            return f"[tool_use {call}] {name} {_json(arguments)}"
        case {"type": "tool_result", "tool_use_id": call, "content": content}:
            failed = ", is_error" if block.get("is_error") else ""
            return "\n".join([f"[tool_result {call}{failed}]", *map(_words, as_blocks(content))])
    return _json(block)


def _unmarked(value: object) -> str:
    """Return `value` as JSON without its cache marks, which move from request to request."""
    return _json(value).replace(', "cache_control": {"type": "ephemeral"}', "")


def _pairs(fields: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in fields.items() if value is not None)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
