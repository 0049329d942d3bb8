"""The five places where you can change what an agent does."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any

from promptsteps.model.endpoint import likely_model
from promptsteps.prompt.builders import Request

if TYPE_CHECKING:
    from anthropic.types import Message, ToolResultBlockParam, ToolUseBlock

    from promptsteps.agent.conversation import Conversation
    from promptsteps.agent.loop import Agent
    from promptsteps.prompt.sections import Section

# What `proceed` is, in each hook that wraps something.
Ask = Callable[[str], str]
Reason = Callable[[], "Message"]
Act = Callable[["ToolUseBlock"], "ToolResultBlockParam"]
Send = Callable[[dict[str, Any]], "Message"]


class Stage(IntEnum):
    """Sections pass through these in order. A middleware names its own in `prompt_stage`."""

    EDIT = 0
    MASK = 1
    FIT = 2
    MEASURE = 3


@dataclass(kw_only=True)
class CallContext(Request):
    """All that belongs to one question. Middleware is shared: keep scratch values in `state`."""

    agent: Agent
    conversation: Conversation
    step: int = 1
    system: str = ""  # The stable sections as last built, which the audit log hashes.
    offline: bool = False  # For --show-prompt and --explain, which reach no model.

    @property
    def model(self) -> str:
        return likely_model() if self.offline else self.agent.connect().model

    @property
    def user(self) -> str:
        return self.conversation.user

    @property
    def role(self) -> str:
        return self.conversation.role


class Middleware:
    """Override the hooks you need. `proceed` runs the later middleware, then the real thing."""

    def on_agent(self, ctx: CallContext, question: str, proceed: Ask) -> str:
        return proceed(question)

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        return sections

    def on_reasoning(self, ctx: CallContext, proceed: Reason) -> Message:
        return proceed()

    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        return proceed(call)

    def on_model_call(self, ctx: CallContext, params: dict[str, Any], proceed: Send) -> Message:
        return proceed(params)
