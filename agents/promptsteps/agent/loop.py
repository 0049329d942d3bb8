"""The loop of s05, with a hook around each of its parts."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from promptsteps.agent.conversation import Conversation
from promptsteps.agent.middleware import CallContext, Middleware, Stage
from promptsteps.errors import InputError, StepLimitError, with_place
from promptsteps.model import MAX_STEPS, MAX_TOKENS, Endpoint, connect, final_text
from promptsteps.prompt.builders import ContextBuilder
from promptsteps.prompt.sections import Prompt
from promptsteps.tools.registry import ToolRegistry

if TYPE_CHECKING:
    from anthropic.types import Message, ToolResultBlockParam, ToolUseBlock

T = TypeVar("T")

# The question that the running tool was called for. `delegate` finds its parent agent here.
acting_for: ContextVar[CallContext] = ContextVar("acting_for")


@dataclass
class Agent:
    """Answers questions with a model and tools. It keeps no user's state, so threads share it."""

    registry: ToolRegistry
    context: ContextBuilder
    middleware: list[Middleware] = field(default_factory=list)
    connect: Callable[[], Endpoint] = connect
    max_steps: int = MAX_STEPS

    def ask(
        self,
        question: str,
        conversation: Conversation | None = None,
        state: Mapping[str, Any] | None = None,
    ) -> str:
        """Answer one question. If it fails, the conversation is left as it was."""
        if not question.strip():
            raise InputError("The question is empty.")
        chat = conversation or Conversation()
        ctx = CallContext(question, state=dict(state or {}), agent=self, conversation=chat)
        with chat.turn():
            return self._wrap("on_agent", ctx, partial(self._loop, ctx))(question)

    def build_prompt(self, ctx: CallContext) -> Prompt:
        prompt = self.context.build(ctx)
        for each in sorted(self.middleware, key=_stage_of):
            name = type(each).__name__
            had = {section.name for section in prompt.sections}
            try:
                changed = each.on_system_prompt(ctx, list(prompt.sections))
                prompt.sections = [section for section in changed if section.text.strip()]
                if change := getattr(each, "mask_messages", None):  # Builders add messages too.
                    prompt.before, prompt.after = change(prompt.before), change(prompt.after)
            except Exception as error:
                # Skip a failed edit, but never send a prompt unmasked or over its budget.
                if isinstance(error, InputError) or _stage_of(each) > Stage.EDIT:
                    ctx.stop(name, error)
                else:
                    ctx.leave_out(name, with_place(error), warn=True)
            known = {section.name for section in prompt.sections} | dict(ctx.left_out).keys()
            for gone in sorted(had - known):
                ctx.leave_out(gone, f"removed by {name}")
        ctx.system = prompt.system
        return prompt

    def call_model(self, ctx: CallContext, *more: Any) -> Message:
        """Send the conversation, and any further messages, through `on_model_call`."""
        chat = ctx.conversation
        client, model = self.connect()
        params = {
            "model": model,
            "max_tokens": MAX_TOKENS,
            "system": chat.system,
            "tools": chat.tools,
            "messages": [*chat.messages, *more],
            "cache_control": {"type": "ephemeral"},
        }
        send: Callable[..., Message] = self._wrap(
            "on_model_call", ctx, lambda params: client.messages.create(**params)
        )
        return send(deepcopy({name: value for name, value in params.items() if value}))

    def _loop(self, ctx: CallContext, question: str) -> str:
        chat = ctx.conversation
        ctx.question = question
        chat.messages.append({"role": "user", "content": question})
        reason = self._wrap("on_reasoning", ctx, partial(self._reason, ctx))
        act = self._wrap("on_acting", ctx, partial(self._act, ctx))
        for step in range(1, self.max_steps + 1):
            ctx.step, ctx.messages = step, chat.messages
            response = reason()
            chat.add_reply(response)
            if response.stop_reason != "tool_use":
                return final_text(response)
            calls = [block for block in response.content if block.type == "tool_use"]
            # A hook gets a copy of the call, so that changing it can't change the history.
            chat.messages.append({"role": "user", "content": [act(deepcopy(c)) for c in calls]})
        raise StepLimitError(self.max_steps)

    def _reason(self, ctx: CallContext) -> Message:
        ctx.conversation.update(self.build_prompt(ctx), self.registry.schemas())
        return self.call_model(ctx)

    def _act(self, ctx: CallContext, call: ToolUseBlock) -> ToolResultBlockParam:
        ctx.state["last_run"] = call.id  # The audit log tells a denial from a failure by this.
        outer = acting_for.set(ctx)
        try:
            return self.registry.run(call)
        finally:
            acting_for.reset(outer)

    def _wrap(self, hook: str, ctx: CallContext, core: Callable[..., T]) -> Callable[..., T]:
        """Put each middleware's hook around `core`, the first one outermost."""

        def call(index: int, *value: Any) -> T:
            if index == len(self.middleware):
                return core(*value)
            result: T = getattr(self.middleware[index], hook)(ctx, *value, partial(call, index + 1))
            return result

        return partial(call, 0)


def _stage_of(middleware: Middleware) -> Stage:
    return getattr(middleware, "prompt_stage", Stage.EDIT)
