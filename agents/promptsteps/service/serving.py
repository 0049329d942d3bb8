"""What changes in an agent when nobody is at its terminal and many people share it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from anthropic import APIConnectionError, APITimeoutError
from anthropic.types import Message, ToolResultBlockParam, ToolUseBlock
from circuitbreaker import CircuitBreaker, CircuitBreakerError

from promptsteps.agent.loop import Agent
from promptsteps.agent.middleware import Act, CallContext, Middleware, Reason, Send
from promptsteps.errors import RunError
from promptsteps.model import Endpoint
from promptsteps.production.guards import Permissions
from promptsteps.production.masking import Masking
from promptsteps.production.personal_data import mask_all
from promptsteps.service.memory import OwnMemory
from promptsteps.service.store import Store

Emit = Callable[[str, dict[str, Any]], None]
MAX_FAILURES, PAUSE_SECONDS = 5, 30
CALL_SECONDS = 120


def for_many_users(agent: Agent, store: Store, timeout: float = CALL_SECONDS) -> Agent:
    masking = [each for each in agent.middleware if isinstance(each, Masking)]
    own = OwnMemory(store, masked=any(each.enabled for each in masking))
    context = replace(agent.context)
    context.remove("memory")
    context.builder(priority=34, required=True)(own.memory)

    @cache
    def connect() -> Endpoint:
        endpoint = agent.connect()
        return endpoint._replace(client=endpoint.client.with_options(timeout=timeout))

    others = [
        replace(each, approve=lambda *_: False) if isinstance(each, Permissions) else each
        for each in agent.middleware
        if not isinstance(each, Masking)
    ]
    # `own` comes before masking, which would compare a user's memory with the file on disk.
    middleware = [*others, own, *masking, Breaker()]
    return replace(agent, context=context, middleware=middleware, connect=connect)


class Breaker(Middleware):
    """While the model is down, fail at once instead of making each user wait for the retries."""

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
        return proceed()

    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        self.emit("tool_call", mask_all({"name": call.name, "arguments": call.input}))
        return proceed(call)
