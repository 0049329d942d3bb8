"""Sending spans (timings of the agent's steps) to the log, or where the OTEL_* variables say."""

import logging
import os
from collections.abc import Iterator
from functools import cache
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from promptsteps.support.errors import InputError
from promptsteps.support.settings import load_settings

log = logging.getLogger(__name__)


@cache
def start_exporting() -> TracerProvider:
    """Set up OpenTelemetry, a tracing library, for both the agent and the Anthropic SDK."""
    load_settings()
    service = os.getenv("OTEL_SERVICE_NAME") or "promptsteps"
    provider = TracerProvider(resource=Resource.create({"service.name": service}))
    default = "otlp" if _otlp_setting("ENDPOINT") else "console"
    for name in (os.getenv("OTEL_TRACES_EXPORTER") or default).lower().replace(",", " ").split():
        if name == "console":
            provider.add_span_processor(_Tree())
        elif name == "otlp" and _otlp_setting("PROTOCOL") in (None, "http/protobuf"):
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

            provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        elif name != "none":
            raise InputError("OTEL_TRACES_EXPORTER can be console, none or otlp by http/protobuf.")
    trace.set_tracer_provider(provider)
    return provider


def _otlp_setting(name: str) -> str | None:
    prefix = "OTEL_EXPORTER_OTLP"
    return os.getenv(f"{prefix}_TRACES_{name}") or os.getenv(f"{prefix}_{name}") or None


class _Tree(SpanProcessor):
    """Log how long each step of answering a question took, as a tree.

    Inner steps finish first, so their timings are held back until the whole question is done.
    """

    def __init__(self) -> None:
        self.waiting: dict[int, list[ReadableSpan]] = {}

    def on_end(self, span: ReadableSpan) -> None:
        self.waiting.setdefault(span.context.trace_id, []).append(span)
        if span.parent is None:
            spans = self.waiting.pop(span.context.trace_id)
            if span.name.startswith("invoke_agent"):
                log.info("%s", "\n".join(_lines(span, spans)))


def _lines(span: ReadableSpan, spans: list[ReadableSpan]) -> Iterator[str]:
    facts = [f"{((span.end_time or 0) - (span.start_time or 0)) / 1e6:,.0f} ms"]
    if span.parent is None or span.name.startswith("chat"):
        facts += _spending(spans if span.parent is None else [span])
    if failure := (span.attributes or {}).get("error.type"):
        facts.append(f"failed ({failure!s})")
    yield f"{span.name}  {', '.join(facts)}"
    children = [s for s in spans if s.parent and s.parent.span_id == span.context.span_id]
    for child in children:
        first, *rest = _lines(child, spans)
        branch, stem = ("└─ ", "   ") if child is children[-1] else ("├─ ", "│  ")
        yield branch + first
        yield from (stem + line for line in rest)


def _spending(spans: list[ReadableSpan]) -> list[str]:
    calls: list[Any] = [span.attributes for span in spans if span.name.startswith("chat")]
    if not (calls := [call for call in calls if "gen_ai.usage.input_tokens" in call]):
        return []
    kinds = {"input": "in", "cache_read.input": "cached", "output": "out"}
    facts = [f"{sum(c[f'gen_ai.usage.{k}_tokens'] for c in calls):,} {kinds[k]}" for k in kinds]
    costs = [call.get("promptsteps.cost_usd") for call in calls]
    return [*facts, "cost unknown" if None in costs else f"${sum(costs):.5f}"]
