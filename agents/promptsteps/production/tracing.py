"""Tracing: a span for each question, prompt build, model call and tool call.

No span holds the text of a question, a prompt or a reply.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from promptsteps.agent import Act, Ask, CallContext, Middleware, Reason, Send
from promptsteps.conversation import token_counts
from promptsteps.support.errors import require

if TYPE_CHECKING:
    from anthropic.types import Message, ToolResultBlockParam, ToolUseBlock
    from opentelemetry.trace import Span


def cost(model: str, tokens: dict[str, int], url: str | None = None) -> float | None:
    """Return a model call's published price in dollars, or None if the price is unknown.

    Prices differ by host, which `url` names. At an unknown host, Claude gets Anthropic's price.
    """
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens["fresh"] + tokens["cache_write"] + tokens["cache_read"],
        cache_write_tokens=tokens["cache_write"],
        cache_read_tokens=tokens["cache_read"],
        output_tokens=tokens["output"],
    )
    for host in [url, None] if "claude" in model else [url]:
        with suppress(LookupError):
            return float(calc_price(usage, model, provider_api_url=host).total_price)
    return None  # The price is unknown. Returning 0 would say that the call was free.


class Tracing(Middleware):
    """Time the agent's work. To time all of it, put `Tracing` first in `Agent.middleware`."""

    def __init__(self) -> None:
        require("tracing", "opentelemetry.sdk", "opentelemetry.exporter.otlp", "genai_prices")
        from promptsteps.production.exporting import start_exporting

        self.tracer = start_exporting().get_tracer("promptsteps")

    def on_agent(self, ctx: CallContext, question: str, proceed: Ask) -> str:
        about = {"gen_ai.agent.name": "promptsteps", "gen_ai.conversation.id": ctx.conversation.id}
        with self._span("invoke_agent", "promptsteps", about):
            return proceed(question)

    def on_reasoning(self, ctx: CallContext, proceed: Reason) -> Message:
        # Start timing how long the prompt takes to build. `on_model_call` stops the timer.
        with ExitStack() as building:
            ctx.state["building"] = building
            building.enter_context(self._span("build_prompt", "", {"promptsteps.step": ctx.step}))
            return proceed()

    def on_model_call(self, ctx: CallContext, params: dict[str, Any], proceed: Send) -> Message:
        ctx.state.pop("building", ExitStack()).close()
        with self._span("chat", params["model"], {"gen_ai.request.model": params["model"]}) as span:
            response = proceed(params)
            span.set_attributes(_usage(ctx, params["model"], response))
            return response

    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        name = call.name if call.name in ctx.tools else "unknown"
        about = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": call.id}
        with self._span("execute_tool", name, about) as span:
            result = proceed(call)
            if result.get("is_error"):
                _fail(span, "tool_error")
            return result

    @contextmanager
    def _span(self, operation: str, target: str, about: dict[str, Any]) -> Iterator[Span]:
        with self.tracer.start_as_current_span(
            f"{operation} {target}".strip(),
            attributes={"gen_ai.operation.name": operation, "gen_ai.provider.name": "anthropic"}
            | about,
            record_exception=False,  # Don't record error messages, which may quote the user.
            set_status_on_exception=False,
        ) as span:
            try:
                yield span
            except BaseException as error:
                _fail(span, type(error).__name__)
                raise


def _usage(ctx: CallContext, model: str, response: Message) -> dict[str, float]:
    tokens, url = token_counts(response), str(ctx.agent.connect()[0].base_url)
    dollars = cost(response.model or model, tokens, url)
    return {
        "gen_ai.usage.input_tokens": sum(tokens.values()) - tokens["output"],
        "gen_ai.usage.cache_read.input_tokens": tokens["cache_read"],
        "gen_ai.usage.cache_write.input_tokens": tokens["cache_write"],
        "gen_ai.usage.output_tokens": tokens["output"],
        **({} if dollars is None else {"promptsteps.cost_usd": dollars}),
    }


def _fail(span: Span, kind: str) -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)
