"""Middleware that keeps the system prompt, and then the history, within the context window."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from promptsteps.agent.conversation import Conversation
from promptsteps.agent.middleware import Ask, CallContext, Middleware, Stage
from promptsteps.blocks import estimate_tokens, text_of
from promptsteps.errors import RunError, WindowError
from promptsteps.model.failures import describe, overflowed
from promptsteps.model.tokens import ASSUMED_WINDOW, count_system, known_window
from promptsteps.prompt.budget import fit
from promptsteps.prompt.sections import Section, join
from promptsteps.tools.results import clip
from promptsteps.window import estimate_request, result_room

if TYPE_CHECKING:
    from anthropic.types import Message, MessageParam

log = logging.getLogger(__name__)

T = TypeVar("T")

PROMPT_SHARE = 0.25
FULL_SHARE = 0.7
SUMMARY_REQUEST = (
    "Summarise this conversation for yourself: what the user told you, what was decided and done, "
    "and what is still open. Keep names and numbers. Be brief. Call no tool."
)


@dataclass
class Budget(Middleware):
    """Cut the system prompt to `tokens`, or else to a share of the context window."""

    prompt_stage = Stage.FIT
    tokens: int | None = None

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        budget = self.tokens or int((_window(ctx) or ASSUMED_WINDOW) * PROMPT_SHARE)
        stable = [section for section in sections if section.stable]
        if len(join(stable).encode()) <= budget:  # No token is shorter than a byte.
            return sections
        estimating = ctx.offline

        def count(text: str) -> int:
            nonlocal estimating
            tokens = None if estimating else count_system(text, ctx.agent.connect())
            estimating = tokens is None
            return estimate_tokens(text) if tokens is None else tokens

        fitted = fit(stable, budget, count)
        if estimating:
            why = "no model is asked" if ctx.offline else "this endpoint can't count tokens"
            log.info("The budget is held by a cautious estimate, since %s.", why)
        if fitted.cuts and not self.tokens:
            _say_if_assumed(ctx)
        for name, part in fitted.cuts.items():
            ctx.leave_out(name, f"{part}, to fit the budget of {budget:,} tokens.", warn=True)
        return fitted.sections + [section for section in sections if not section.stable]


class Summarise(Middleware):
    """When the history nears the context window, start a new conversation from its summary."""

    def on_agent(self, ctx: CallContext, question: str, proceed: Ask) -> str:
        chat = ctx.conversation
        size = max(chat.size, estimate_request(vars(chat))) + estimate_tokens(question)
        if chat.size and size > (_window(ctx) or ASSUMED_WINDOW) * FULL_SHARE:
            reply = _ask_for_summary(ctx)
            summary = text_of(reply.content)
            if not summary.strip() or reply.stop_reason in ("refusal", "tool_use"):
                raise RunError("The conversation is full, and has no summary. Start one with /new.")
            if reply.stop_reason in ("end_turn", "stop_sequence"):
                log.warning("The history neared the context window, so a summary replaces it.")
                _say_if_assumed(ctx)
                chat.restart()
                note = f'<note name="summary">\nThe conversation so far:\n{summary}\n</note>\n'
                chat.messages.append({"role": "user", "content": note})
            else:
                log.warning("The summary of the history was cut off, so the history is kept.")
            chat.count(reply)
        return _naming_an_overflow(proceed, question)


def _ask_for_summary(ctx: CallContext) -> Message:
    """Ask at the end of the history. If that no longer fits, send only what was said, cut down."""
    request: MessageParam = {"role": "user", "content": SUMMARY_REQUEST}
    with suppress(WindowError):
        return _naming_an_overflow(ctx.agent.call_model, ctx, request)
    log.warning("The history is too long to summarise whole. Tool results are left out.")
    talk = "\n".join(f"{m['role']}: {text_of(m['content'])}" for m in ctx.conversation.messages)
    result_room.set((_window(ctx) or ASSUMED_WINDOW) // 2)
    request = {"role": "user", "content": f"{clip(talk)}\n\n{SUMMARY_REQUEST}"}
    blank = Conversation(ctx.user, ctx.role)
    return ctx.agent.call_model(replace(ctx, conversation=blank), request)


def _naming_an_overflow(action: Callable[..., T], *arguments: object) -> T:
    """If the request overflows anyway, tell the user. A retry would run its tools twice."""
    from anthropic import APIError

    try:
        return action(*arguments)
    except APIError as error:
        if overflowed(error):
            raise WindowError(describe(error)) from error
        raise


def _say_if_assumed(ctx: CallContext) -> None:
    if not _window(ctx):
        advice = "Set CONTEXT_WINDOW to the real size."
        log.warning("The context window is assumed to be %s tokens. %s", ASSUMED_WINDOW, advice)


def _window(ctx: CallContext) -> int | None:
    return known_window(ctx.model, None if ctx.offline else ctx.agent.connect())
