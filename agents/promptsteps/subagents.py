"""Lesson s11: shorter versions of the prompt, and a tool that hands a task to a second agent."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from promptsteps.agent import (
    Act,
    Agent,
    CallContext,
    Middleware,
    Send,
    ToolRegistry,
    current_question,
)
from promptsteps.builders import Section
from promptsteps.conversation import Conversation
from promptsteps.support.endpoint import Endpoint
from promptsteps.support.errors import RunError

if TYPE_CHECKING:
    from anthropic import Anthropic
    from anthropic.types import Message, ToolResultBlockParam, ToolUseBlock

SUB_STEPS = 8
SUB_SECONDS = 300


# What each shorter prompt keeps. A section of your own can name its `modes` instead.
MODES = {
    "minimal": {
        "identity",
        "runtime_context",
        "clock",
        "workspace_memory",
        "instructions",
        "bootstrap:TOOLS.md",
        "tool_hint",
    },
    "none": {"identity"},
}


@dataclass
class PromptMode(Middleware):
    mode: str = "full"

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        mode, kept = ctx.state.get("mode", self.mode), []
        for section in sections:
            if mode in section.modes or {section.name, section.kind} & MODES.get(mode, set()):
                kept.append(section)
            else:
                ctx.leave_out(section.name, f"not in mode {mode}")
        return kept


def delegate(task: str) -> str:
    """Hand a task to a sub-agent and get its answer. It sees nothing of this conversation."""
    ctx = current_question.get()
    child, chat = _sub_agent(ctx.agent), Conversation(ctx.user, ctx.role)
    with _reporting_calls(chat):
        return child.ask(task, chat, {"mode": "minimal"})


def _sub_agent(parent: Agent) -> Agent:
    tools = {name: tool for name, tool in parent.registry.tools.items() if name != "delegate"}
    registry = ToolRegistry(tools)
    return replace(
        parent,
        registry=registry,
        context=replace(parent.context, registry=registry),
        middleware=[_Deadline(time.monotonic() + SUB_SECONDS), *parent.middleware],
        connect=lambda: _without_retries(*parent.connect()),
        max_steps=SUB_STEPS,
    )


@contextmanager
def _reporting_calls(chat: Conversation) -> Iterator[None]:
    """If the sub-agent fails, add its note of calls to the error, so the parent repeats none."""
    try:
        yield
    except Exception as error:
        if chat.messages:
            raise RunError(f"{error}\n{chat.messages[-1]['content']}") from error
        raise


# Reuse one client, because s10 counts the prompt's tokens again for each new one.
@lru_cache(maxsize=8)
def _without_retries(client: Anthropic, model: str) -> Endpoint:
    """Turn off retries of failed API calls, which could run past the sub-agent's time limit."""
    return Endpoint(client.with_options(max_retries=0), model)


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
