"""Lesson s06: the agent loop, its five hooks and its tools."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from copy import copy, deepcopy
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from pydantic import TypeAdapter, validate_call

from promptsteps import kit, local
from promptsteps.builders import ContextBuilder, Prompt, Request, Section
from promptsteps.conversation import Conversation
from promptsteps.kit import MAX_STEPS, MAX_TOKENS, StepLimitError, clip, connect, final_text, shown
from promptsteps.support import endpoint
from promptsteps.support.errors import InputError, with_place
from promptsteps.support.settings import KEYS, URL, load_settings

if TYPE_CHECKING:
    from anthropic import Anthropic
    from anthropic.types import Message, ToolParam, ToolResultBlockParam, ToolUseBlock

# The types of `proceed`, one for each hook that has it.
Ask = Callable[[str], str]
Reason = Callable[[], "Message"]
Act = Callable[["ToolUseBlock"], "ToolResultBlockParam"]
Send = Callable[[dict[str, Any]], "Message"]

T = TypeVar("T")
# Pydantic would quote a bad argument, cut short, and masking (s12) can't know half an address.
_checked = validate_call(config={"hide_input_in_errors": True})

# A running tool reads this to find the agent that called it.
current_question: ContextVar[CallContext] = ContextVar("current_question")


class Stage(IntEnum):
    """The stages in which middleware changes the system prompt, in the order that they run."""

    EDIT = 0  # Add, remove or reword parts of the prompt.
    MASK = 1  # Hide personal data in the prompt (lesson s12).
    FIT = 2  # Cut the prompt to fit its token budget (lesson s10).
    MEASURE = 3  # Measure the size of the finished prompt, for the test report of lesson s13.


@dataclass(kw_only=True)
class CallContext(Request):
    """What a hook knows of the question. Keep scratch values in `state`, and not on `self`."""

    agent: Agent
    conversation: Conversation
    step: int = 1
    prompt: Prompt = field(default_factory=Prompt)  # The prompt, as built so far.
    calls_run: list[str] = field(default_factory=list)  # The ids of the tool calls that really ran.
    offline: bool = False  # The prompt will be printed, and not sent.

    @property
    def model(self) -> str:
        if not self.offline:
            return self.agent.connect()[1]
        # Find the model's name without connecting, because importing the Anthropic SDK is slow.
        load_settings()
        if endpoint.chosen.local or not any(name in os.environ for name in (*KEYS, URL)):
            return local.model_name()
        return endpoint.chosen.model or os.getenv("ANTHROPIC_MODEL", endpoint.DEFAULT_MODEL)

    @property
    def user(self) -> str:
        return self.conversation.user

    @property
    def role(self) -> str:
        return self.conversation.role


class Middleware:
    """Override the hooks that you need. In each, call `proceed` to let the action go ahead."""

    prompt_stage: ClassVar[Stage] = Stage.EDIT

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


@dataclass
class Agent:
    """Answers questions with a model and tools. It holds no user data, so threads can share it."""

    registry: ToolRegistry
    context: ContextBuilder
    middleware: list[Middleware] = field(default_factory=list)
    connect: Callable[[], tuple[Anthropic, str]] = connect
    max_steps: int = MAX_STEPS

    def ask(
        self,
        question: str,
        conversation: Conversation | None = None,
        state: Mapping[str, Any] | None = None,
    ) -> str:
        """Send the question to the model, run any tools that it asks for, and return the answer."""
        if not question.strip():
            raise InputError("The question is empty.")
        chat = conversation or Conversation()
        ctx = CallContext(question, state=dict(state or {}), agent=self, conversation=chat)
        with chat.turn():
            return self._wrap("on_agent", ctx, partial(self._loop, ctx))(question)

    def build_prompt(self, ctx: CallContext) -> Prompt:
        prompt = ctx.prompt = self._context_for(ctx.conversation).build(ctx)
        for each in sorted(self.middleware, key=lambda each: each.prompt_stage):
            name = type(each).__name__
            had = {section.name for section in prompt.sections}
            try:
                changed = each.on_system_prompt(ctx, list(prompt.sections))
                prompt.sections = [section for section in changed if section.text.strip()]
            except Exception as error:
                # An edit can be skipped. A later stage, such as masking, can't be.
                if isinstance(error, InputError) or each.prompt_stage > Stage.EDIT:
                    ctx.stop(name, error)
                else:
                    ctx.leave_out(name, with_place(error), warn=True)
            known = {section.name for section in prompt.sections} | dict(ctx.left_out).keys()
            for gone in sorted(had - known):
                ctx.leave_out(gone, f"removed by {name}")
        return prompt

    def call_model(self, ctx: CallContext, *more: Any) -> Message:
        """Call the model with the conversation, followed by any extra messages in `more`."""
        from anthropic import BadRequestError

        try:
            return self._send(ctx, *more)
        except BadRequestError as error:
            if not re.search("thinking|signature|is bound to", str(error)):
                raise
        # The API rejected thinking that another model wrote, so try again without it.
        ctx.conversation.drop_thinking()
        return self._send(ctx, *more)

    def _send(self, ctx: CallContext, *more: Any) -> Message:
        chat = ctx.conversation
        client, model = self.connect()

        def create(params: dict[str, Any]) -> Message:
            response: Message = client.messages.create(**params)
            return response

        params = {
            "model": model,
            "max_tokens": MAX_TOKENS,
            "system": chat.system,
            "tools": chat.tools,
            "messages": [*chat.messages, *more],
            "cache_control": {"type": "ephemeral"},
        }
        send = self._wrap("on_model_call", ctx, create)
        return send(deepcopy({name: value for name, value in params.items() if value}))

    def _context_for(self, chat: Conversation) -> ContextBuilder:
        """Return a prompt builder whose prompt names only this conversation's tools.

        A conversation keeps the tools that it started with, so it can't use a tool added later.
        """
        if chat.before is None:  # The conversation has not started yet.
            return self.context
        context, offered = copy(self.context), [tool["name"] for tool in chat.tools]
        tools = {name: tool for name, tool in context.registry.tools.items() if name in offered}
        context.registry = ToolRegistry(tools)
        return context

    def _loop(self, ctx: CallContext, question: str) -> str:
        chat, ctx.question = ctx.conversation, question
        chat.messages.append({"role": "user", "content": question})
        reason = self._wrap("on_reasoning", ctx, partial(self._reason, ctx))
        act = self._wrap("on_acting", ctx, partial(self._act, ctx))
        for step in range(1, self.max_steps + 1):
            ctx.step, ctx.messages = step, chat.messages
            response = reason()
            chat.add_reply(response)
            if response.stop_reason != "tool_use":
                return final_text(response)
            kit.show_remarks(response)
            calls = [block for block in response.content if block.type == "tool_use"]
            # A hook gets a copy of the call, so that it can't change the past.
            chat.messages.append({"role": "user", "content": [act(deepcopy(c)) for c in calls]})
        raise StepLimitError(self.max_steps)

    def _reason(self, ctx: CallContext) -> Message:
        ctx.conversation.update(self.build_prompt(ctx), self.registry.schemas())
        return self.call_model(ctx)

    def _act(self, ctx: CallContext, call: ToolUseBlock) -> ToolResultBlockParam:
        ctx.calls_run.append(call.id)
        outer = current_question.set(ctx)
        try:
            return self.registry.run(call)
        finally:
            current_question.reset(outer)

    def _wrap(self, hook: str, ctx: CallContext, action: Callable[..., T]) -> Callable[..., T]:
        # Wrap from the inside out, so that the first middleware ends up outermost.
        for each in reversed(self.middleware):
            action = _around(getattr(each, hook), ctx, action)
        return action


def _around(
    method: Callable[..., T], ctx: CallContext, proceed: Callable[..., T]
) -> Callable[..., T]:
    return lambda *arguments: method(ctx, *arguments, proceed)


@dataclass
class ToolRegistry:
    tools: dict[str, Any] = field(default_factory=dict)

    def register(self, tool: Callable[..., object]) -> None:
        kit.require_plain_function(tool)
        self.tools[tool.__name__] = tool

    def schemas(self) -> list[ToolParam]:
        return [
            {
                "name": name,
                "description": inspect.getdoc(tool) or name,
                "input_schema": TypeAdapter(tool).json_schema(),
            }
            for name, tool in self.tools.items()
        ]

    @shown
    def run(self, call: ToolUseBlock) -> ToolResultBlockParam:
        try:
            if call.name not in self.tools:
                raise ValueError(f"Unknown tool {call.name}. Use one of {list(self.tools)}.")
            # A model can send anything, so check it against the type hints.
            tool = _checked(self.tools[call.name])
            return tool_result(call, tool(**call.input))
        except Exception as error:  # Tell the model, so that it can try another way.
            return tool_result(call, f"{type(error).__name__}: {error}", failed=True)


def tool_result(call: ToolUseBlock, text: object, failed: bool = False) -> ToolResultBlockParam:
    """Build the result of a tool call. Middleware can return one instead of running the tool."""
    content = clip(text)
    return {"type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": failed}
