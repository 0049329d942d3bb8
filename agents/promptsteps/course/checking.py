"""What the exercises' checks are made from: expectations, and a model with scripted replies."""

import secrets
import sys
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from promptsteps import Agent, ContextBuilder, Request, ToolRegistry
from promptsteps.model import Endpoint, endpoint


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


class Block(SimpleNamespace):
    def to_dict(self, **_: object) -> dict[str, Any]:
        return dict(vars(self))

    model_dump = to_dict


def text(words: str) -> Block:
    return Block(type="text", text=words)


def use(tool: str, /, **arguments: object) -> Any:
    return Block(type="tool_use", id=fresh("toolu"), name=tool, input=arguments)


def reply(*content: Block) -> Any:
    usual = "tool_use" if any(block.type == "tool_use" for block in content) else "end_turn"
    return Block(
        role="assistant",
        model="scripted",
        content=list(content),
        stop_reason=usual,
        usage=Block(input_tokens=10, output_tokens=5),
    )


def script(*replies: Any) -> list[dict[str, Any]]:
    """Make `connect` give these replies. Return the list that its requests go into.

    In a recorded request, each message's content is a list of plain blocks.
    """
    requests: list[dict[str, Any]] = []

    def create(**request: Any) -> Any:
        request["messages"] = [_plain(message) for message in request["messages"]]
        _reject_as_the_api_would(request["messages"])
        if len(requests) == len(replies):
            raise WrongAnswerError(
                f"Expected {len(replies)} model calls, and another came after the answer."
            )
        requests.append(request)
        return replies[len(requests) - 1]

    client: Any = SimpleNamespace(messages=SimpleNamespace(create=create))
    patch.object(endpoint, "open_endpoint", return_value=Endpoint(client, "scripted")).start()
    return requests


def words_of(content: str | Iterable[dict[str, Any]]) -> str:
    """Return the text of a system prompt, a message's content or a tool result's."""
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text") or words_of(block.get("content", "")) for block in content)


def _plain(message: Any) -> dict[str, Any]:
    match message:
        case {"role": "user" | "assistant" as role, "content": str(words)}:
            return {"role": role, "content": [{"type": "text", "text": words}]}
        case {"role": "user" | "assistant" as role, "content": [*blocks]} if blocks:
            blocks = [each.to_dict() if isinstance(each, Block) else each for each in blocks]
            if all(isinstance(each, dict) and "type" in each for each in blocks):
                return {"role": role, "content": [dict(each) for each in blocks]}
    wanted = "a role of user or assistant, and content that is text or a list of blocks"
    raise WrongAnswerError("The API would reject this message.", wanted, repr(message))


def _reject_as_the_api_would(messages: list[dict[str, Any]]) -> None:
    waiting: list[str] = []
    for message in [*messages, {"role": "user", "content": []}]:
        results = [block for block in message["content"] if block["type"] == "tool_result"]
        answered = [str(block.get("tool_use_id")) for block in results]
        if sorted(answered) != sorted(waiting) or (results and message["role"] != "user"):
            raise WrongAnswerError(
                "The API would reject this request. The assistant's turn holds the tool_use "
                "blocks, and the next user message has a tool_result for each.\n"
                f"  Calls in the turn before: {waiting or 'none'}\n"
                f"  tool_use_id of results:   {answered or 'none'}"
            )
        if not all(isinstance(block.get("content", ""), str | list) for block in results):
            raise WrongAnswerError(
                f"The API would reject a tool_result whose content is not text: {results}"
            )
        waiting = [block["id"] for block in message["content"] if block["type"] == "tool_use"]
    if not messages or messages[-1]["role"] != "user":
        raise WrongAnswerError(
            "The API would reject this request: it must end with a user message."
        )
