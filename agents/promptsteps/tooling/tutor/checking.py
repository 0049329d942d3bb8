"""What the exercises' checks are made from: expectations, and a model with scripted replies."""

import secrets
import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from promptsteps import Agent, ContextBuilder, Request, ToolRegistry
from promptsteps.support import endpoint
from promptsteps.support.endpoint import Endpoint


class WrongAnswerError(Exception):
    """The exercise ran, and did the wrong thing. The learner reads this message."""

    def __init__(self, what: str, expected: str = "", came: str = "") -> None:
        super().__init__(f"{what}\n  Expected: {expected}\n  Got:      {came}" if came else what)


def expect(what: str, expected: object, came: object) -> None:
    if came != expected:
        why = " (a function gives None if it has no `return`)" if came is None else ""
        raise WrongAnswerError(what, repr(expected), f"{came!r}{why}")


def expect_in(what: str, wanted: str, text: object) -> None:
    if not (isinstance(text, str) and wanted in text):
        raise WrongAnswerError(what, f"text that holds {wanted!r}", repr(text))


def expect_not_in(what: str, unwanted: str, text: object) -> None:
    if not isinstance(text, str) or unwanted in text:
        raise WrongAnswerError(what, f"text without {unwanted!r}", repr(text))


def expect_type(what: str, kind: type, came: object) -> None:
    if not isinstance(came, kind):
        raise WrongAnswerError(what, f"a value of type {kind.__name__}", repr(came))


def fresh(word: str) -> str:
    """Return a word that differs at each check, so that no answer can be typed in."""
    return f"{word}-{secrets.token_hex(2)}"


def raise_what_is_skipped() -> None:
    """Make a builder's or hook's exception reach the learner. The package would only skip it."""

    def leave_out(request: Request, name: str, reason: object, warn: bool = False) -> None:
        if warn and (error := sys.exception()):
            if isinstance(error, AttributeError) and error.name == "prepend_system":
                expect_type(f"The builder {name} returns its text.", str, error.obj)
            raise error

    patch.object(Request, "leave_out", leave_out).start()


def bare_agent() -> Agent:
    registry = ToolRegistry()
    return Agent(registry, ContextBuilder(Path(), registry))


def first_request(agent: Agent, question: str) -> dict[str, Any]:
    requests = script(reply(text("Done.")))
    agent.ask(question)
    return requests[0]


def system_of(request: dict[str, Any]) -> str:
    return words_of(request.get("system", ""))


def all_of(request: dict[str, Any]) -> str:
    """Return all the text that the model reads: the system prompt, then the messages."""
    return "\n".join([system_of(request), *(words_of(m["content"]) for m in request["messages"])])


def tools_of(request: dict[str, Any]) -> list[str]:
    return sorted(tool["name"] for tool in request.get("tools", []))


def block(kind: str, /, **fields: object) -> Any:
    """Make one of the SDK's own objects. It is slow to import, and many checks need none."""
    return getattr(import_module("anthropic.types"), kind)(**fields)


def text(words: str) -> Any:
    return block("TextBlock", type="text", text=words)


def use(tool: str, /, **arguments: object) -> Any:
    return block("ToolUseBlock", type="tool_use", id=fresh("toolu"), name=tool, input=arguments)


def reply(*content: Any) -> Any:
    reason = "tool_use" if any(each.type == "tool_use" for each in content) else "end_turn"
    fixed = {"id": "msg", "type": "message", "role": "assistant", "model": "scripted"}
    usage = {"input_tokens": 10, "output_tokens": 5}
    return block("Message", content=list(content), stop_reason=reason, usage=usage, **fixed)


def script(*replies: Any) -> list[dict[str, Any]]:
    """Make `connect` give these replies. Return the list that its requests go into.

    In a recorded request, each message's content is a list of plain blocks.
    """
    requests: list[dict[str, Any]] = []

    def create(**request: Any) -> Any:
        request["messages"] = [_plain(message) for message in request["messages"]]
        _reject_as_the_api_would(request["messages"])
        if not replies:
            guard = 'Put that part under `if __name__ == "__main__":`.'
            raise WrongAnswerError(f"The file asks the model as soon as it is imported. {guard}")
        if len(requests) == len(replies):
            raise WrongAnswerError("The model had given its answer, and was called again.")
        requests.append(request)
        return replies[len(requests) - 1]

    client: Any = SimpleNamespace(messages=SimpleNamespace(create=create))
    client.base_url = SimpleNamespace(host="api.anthropic.com")  # So nothing takes it for Ollama.
    endpoint.chosen.endpoint = Endpoint(client, "scripted")
    patch.object(endpoint, "choose").start()  # Or the file's own `parse_args` would undo that.
    return requests


def words_of(content: str | Iterable[dict[str, Any]]) -> str:
    """Return the text of a system prompt, a message's content or a tool result's."""
    if isinstance(content, str):
        return content
    return "\n".join(each.get("text") or words_of(each.get("content", "")) for each in content)


def _plain(message: Any) -> dict[str, Any]:
    match message:
        case {"role": "user" | "assistant" as role, "content": str(words)}:
            return {"role": role, "content": [{"type": "text", "text": words}]}
        case {"role": "user" | "assistant" as role, "content": [*blocks]} if blocks:
            blocks = [each.to_dict() if hasattr(each, "to_dict") else each for each in blocks]
            if _are_blocks(blocks):
                blocks = [{k: v for k, v in each.items() if v is not None} for each in blocks]
                return {"role": role, "content": blocks}
    wanted = "a role of user or assistant, and content that is text or a list of blocks"
    raise WrongAnswerError("The API would reject this message.", wanted, repr(message))


def _are_blocks(content: Any) -> bool:
    return type(content) is list and all(type(each) is dict and "type" in each for each in content)


def _reject_as_the_api_would(messages: list[dict[str, Any]]) -> None:
    if fault := next(_faults(messages), ""):
        raise WrongAnswerError(f"The API would reject this request. {fault}")


def _faults(messages: list[dict[str, Any]]) -> Iterator[str]:
    waiting: list[str] = []
    for message in [*messages, {"role": "user", "content": []}]:
        blocks = message["content"]
        results = [each for each in blocks if each["type"] == "tool_result"]
        answered = [str(each.get("tool_use_id")) for each in results]
        if sorted(answered) != sorted(waiting) or (results and message["role"] != "user"):
            yield (
                "The assistant's turn holds the tool_use blocks, and the next user message has a "
                f"tool_result for each.\n  Calls in the turn before: {waiting or 'none'}\n"
                f"  tool_use_id of results:   {answered or 'none'}"
            )
        if blocks[: len(results)] != results:
            yield "The tool results must come first in their message, before any text."
        if any(each["type"] == "text" and not each.get("text", "").strip() for each in blocks):
            yield "A text block must not be blank."
        for result in results:
            if not (isinstance(content := result.get("content", ""), str) or _are_blocks(content)):
                yield f"A tool_result's content is text, or a list of blocks. It is {content!r}."
            if result.get("is_error") and not content:
                yield "A tool_result that is marked is_error needs some content."
        waiting = [each["id"] for each in blocks if each["type"] == "tool_use"]
    if not messages or messages[-1]["role"] != "user":
        yield "It must end with a user message."
