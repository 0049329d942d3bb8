"""Middleware to copy. docs/recipes.md explains each one."""

import json
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from anthropic.types import Message, ToolResultBlockParam, ToolUseBlock
from cachetools import LRUCache, TTLCache, cached

from promptsteps import CallContext, Middleware, Section

log = logging.getLogger("promptsteps.recipes")
Resolver = Callable[[CallContext], str]
Act = Callable[[ToolUseBlock], ToolResultBlockParam]
Send = Callable[[dict[str, Any]], Message]


class Timing(Middleware):
    def on_agent(self, ctx: CallContext, question: str, proceed: Callable[[str], str]) -> str:
        started = time.monotonic()
        try:
            return proceed(question)
        finally:
            log.info("%r waited %.1f s, %d steps", ctx.user, time.monotonic() - started, ctx.step)


class AuditText(Middleware):
    def on_reasoning(self, ctx: CallContext, proceed: Callable[[], Message]) -> Message:
        response = proceed()
        said = "".join(block.text for block in response.content if block.type == "text")
        log.info("Step %d said %r", ctx.step, said)
        return response


class ForwardSlashes(Middleware):
    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        log.info("Calling %r with %r", call.name, call.input)
        if isinstance(path := call.input.get("path"), str):
            call.input["path"] = path.replace("\\", "/")
        return proceed(call)


class CountTokens(Middleware):
    def on_model_call(self, ctx: CallContext, params: dict[str, Any], proceed: Send) -> Message:
        response = proceed(params)
        ctx.state["output"] = ctx.state.get("output", 0) + response.usage.output_tokens
        log.info("%d output tokens so far", ctx.state["output"])
        return response


@dataclass
class ResponseCache(Middleware):
    answers: LRUCache[str, Message] = field(default_factory=lambda: LRUCache(1000))
    lock: Lock = field(default_factory=Lock)

    def on_model_call(self, ctx: CallContext, params: dict[str, Any], proceed: Send) -> Message:
        key = json.dumps([ctx.user, params], sort_keys=True)
        with self.lock:
            response = self.answers.get(key)
        response = response or proceed(params)
        if response.stop_reason == "end_turn":
            with self.lock:
                self.answers[key] = response
        return response.model_copy(deep=True)


def for_a_while(resolve: Resolver, seconds: float = 60) -> Resolver:
    cache: TTLCache[tuple[str, str], str] = TTLCache(1000, seconds)
    return cached(cache, key=lambda ctx: (ctx.user, ctx.role), lock=Lock())(resolve)


@dataclass
class ProjectRecord(Middleware):
    resolve: Callable[[CallContext], dict[str, str]]

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        record = self.resolve(ctx)
        shown = list(record) if ctx.role in ("owner", "editor") else ["name", "status"]
        text = "\n".join(f"{key}: {record[key]}" for key in shown if key in record)
        return [*sections, Section("record", text)]


def show_changes(inner: Middleware) -> Middleware:
    hook = inner.on_system_prompt

    def watched(ctx: CallContext, sections: list[Section]) -> list[Section]:
        old = {section.name: section.text for section in sections}
        sections = hook(ctx, sections)
        new = {section.name: section.text for section in sections}
        for name in old | new:
            if old.get(name) != new.get(name):
                log.info(
                    "%s: %s %r -> %r", type(inner).__name__, name, old.get(name), new.get(name)
                )
        return sections

    vars(inner)["on_system_prompt"] = watched
    return inner


class Router(Middleware):
    def on_model_call(self, ctx: CallContext, params: dict[str, Any], proceed: Send) -> Message:
        opening = params["messages"][len(ctx.conversation.before or [])]
        first_question = opening["content"][-1]["text"]
        hard = len(first_question) > 200 or "design" in first_question.lower()
        return proceed(params | {"model": "claude-sonnet-5-6" if hard else "claude-haiku-5-5"})
