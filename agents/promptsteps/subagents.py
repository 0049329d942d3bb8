"""Lesson s11: shorter versions of the prompt, and a tool that hands a task to a second agent."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from promptsteps.agent import Act, CallContext, Middleware, Send, ToolRegistry, current_question
from promptsteps.builders import Section
from promptsteps.conversation import Conversation
from promptsteps.support.endpoint import Endpoint
from promptsteps.support.errors import RunError

if TYPE_CHECKING:
    from anthropic.types import Message, ToolResultBlockParam, ToolUseBlock

SUB_STEPS = 8
SUB_SECONDS = 300


@dataclass
class PromptMode(Middleware):
    # `mode` chooses a version of the prompt, such as "full" or the shorter "minimal". To use
    # another version for one question, pass `state={"mode": "minimal"}` to `Agent.ask`.
    mode: str = "full"

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        mode = ctx.state.get("mode", self.mode)
        for section in sections:
            if mode not in section.modes:
                ctx.leave_out(section.name, f"not in mode {mode}")
        return [section for section in sections if mode in section.modes]


def delegate(task: str) -> str:
    """Hand a task to a sub-agent and get its answer. It sees nothing of this conversation."""
    ctx = current_question.get()
    parent = ctx.agent
    # The sub-agent gets the same tools and the same safety checks as the agent that started it.
    tools = {name: tool for name, tool in parent.registry.tools.items() if name != "delegate"}
    registry = ToolRegistry(tools)
    child = replace(
        parent,
        registry=registry,
        context=replace(parent.context, registry=registry),
        middleware=[_Deadline(time.monotonic() + SUB_SECONDS), *parent.middleware],
        connect=lambda: _without_retries(parent.connect()),
        max_steps=SUB_STEPS,
    )
    chat = Conversation(ctx.user, ctx.role)
    try:
        return child.ask(task, chat, {"mode": "minimal"})
    except Exception as error:
        if chat.messages:
            # The sub-agent failed, and its last message lists the tool calls that it made. Add that
            # list to the error, so that the parent agent knows what has already been done.
            raise RunError(f"{error}\n{chat.messages[-1]['content']}") from error
        raise


# Reuse one API client. Measuring the prompt's size is slow, and is repeated for each new client.
@lru_cache(maxsize=8)
def _without_retries(endpoint: Endpoint) -> Endpoint:
    """Turn off retries of failed API calls, which could run past the sub-agent's time limit."""
    return Endpoint(endpoint.client.with_options(max_retries=0), endpoint.model)


@dataclass
class _Deadline(Middleware):
    at: float

    def on_model_call(self, ctx: CallContext, params: dict[str, Any], proceed: Send) -> Message:
        return proceed(params | {"timeout": self._seconds_left()})

    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        self._seconds_left()
        return proceed(call)

    def _seconds_left(self) -> float:
        if (left := self.at - time.monotonic()) <= 0:
            raise RunError(f"The sub-agent ran out of time after {SUB_SECONDS} s.")
        return left
