"""Adapting an agent to run as a service, with many users and nobody at a terminal."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast

from anthropic import APIConnectionError, APITimeoutError
from anthropic.types import Message, ToolResultBlockParam, ToolUseBlock
from circuitbreaker import CircuitBreaker, CircuitBreakerError

from promptsteps.agent import Act, Agent, CallContext, Middleware, Reason, Send, tool_result
from promptsteps.builders import Contribution, Request, Section
from promptsteps.kit import result_tokens
from promptsteps.production.guards import FILE_TOOLS, Permissions
from promptsteps.production.masking import memory_name
from promptsteps.production.personal_data import mask_all
from promptsteps.production.store import Record, Store
from promptsteps.support.content import text_of
from promptsteps.support.edits import created, edited
from promptsteps.support.endpoint import Endpoint
from promptsteps.support.errors import InputError, RunError
from promptsteps.support.results import page
from promptsteps.workspace import file_section, memory_section

Emit = Callable[[str, dict[str, Any]], None]
MAX_FAILURES, PAUSE_SECONDS = 5, 30
CALL_SECONDS = 120

_RECORD_NAMES = {"MEMORY.md": "", "USER.md": "USER.md"}


def for_many_users(agent: Agent, store: Store, timeout: float = CALL_SECONDS) -> Agent:
    own = OwnMemory(store)
    context = replace(agent.context)
    context.remove("memory")
    context.builder(priority=34, required=True)(own.memory)

    @cache
    def connect() -> Endpoint:
        client, model = agent.connect()
        return Endpoint(client.with_options(timeout=timeout), model)

    others = [
        replace(each, approve=lambda *_: False) if isinstance(each, Permissions) else each
        for each in agent.middleware
    ]
    middleware = [*others, own, Breaker()]
    return replace(agent, context=context, middleware=middleware, connect=connect)


class Breaker(Middleware):
    """While the model's API is down, fail at once, so that users don't each wait for retries."""

    def __init__(self) -> None:
        def is_outage(_: type, error: Exception) -> bool:
            return isinstance(error, APIConnectionError) or getattr(error, "status_code", 0) >= 500

        breaker = CircuitBreaker(MAX_FAILURES, PAUSE_SECONDS, is_outage, name="model")
        self.send: Callable[..., Message] = breaker(lambda proceed, params: proceed(params))

    def on_model_call(self, ctx: CallContext, params: dict[str, Any], proceed: Send) -> Message:
        try:
            return self.send(proceed, params)
        except APITimeoutError:
            raise RunError("The model did not answer in time. Ask again.") from None
        except CircuitBreakerError:
            raise RunError(f"The model keeps failing. Ask again in {PAUSE_SECONDS} s.") from None


@dataclass
class Progress(Middleware):
    emit: Emit

    def on_reasoning(self, ctx: CallContext, proceed: Reason) -> Message:
        self.emit("thinking", {"step": ctx.step})
        response = proceed()
        ctx.state["remarks"] = text_of(response.content).strip()
        return response

    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        remarks = {"text": text} if (text := ctx.state.pop("remarks", "")) else {}
        self.emit("tool_call", mask_all({"name": call.name, "arguments": call.input} | remarks))
        return proceed(call)


@dataclass
class OwnMemory(Middleware):
    store: Store

    def memory(self, request: Request) -> Contribution:
        """Add this user's own USER.md and MEMORY.md, which are in the database, to the prompt."""
        ctx, sections = cast(CallContext, request), []
        if text := self._record(ctx, "USER.md").value:
            sections.append(file_section("memory", "USER.md", "## USER.md", text, keep=40))
        if text := self._record(ctx, "MEMORY.md").value:
            sections.append(memory_section(text))
        return Contribution(append_system=sections)

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        return [section for section in sections if section.name != "bootstrap:USER.md"]

    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        if call.name not in FILE_TOOLS or (name := memory_name(ctx, call)) not in _RECORD_NAMES:
            return proceed(call)
        # Record that this tool call was allowed to run, so that an error isn't logged as a denial.
        ctx.calls_run.append(call.id)
        try:
            return tool_result(call, self._use(ctx, name, call))
        except (InputError, ValueError) as error:
            return tool_result(call, f"{type(error).__name__}: {error}", failed=True)

    def _use(self, ctx: CallContext, name: str, call: ToolUseBlock) -> str:
        """Read, write or edit a user's memory file, which is kept in the database."""
        record = self._record(ctx, name)
        text = record.value or ""
        if call.name == "read_file":
            offset = int(str(call.input.get("offset") or 0))
            return page(text[offset:], offset, result_tokens()) or "(empty file)"
        if call.name == "edit_file":
            text = edited(text, _text(call, "old"), _text(call, "new"))
        else:
            text = created(text, _text(call, "content"))
        if not record.save(text):
            raise InputError(f"Not written: {name} has just changed. Make the call again.")
        return "Saved."

    def _record(self, ctx: CallContext, name: str) -> Record:
        return Record(self.store, "memory", ctx.user, _RECORD_NAMES[name])


def _text(call: ToolUseBlock, argument: str) -> str:
    if not isinstance(text := call.input.get(argument), str):
        raise InputError(f"Not written: give `{argument}` as text.")
    return text
