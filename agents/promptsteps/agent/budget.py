"""Middleware that keeps the system prompt, and then the history, within the context window."""

import logging
from dataclasses import dataclass

from promptsteps.agent.middleware import Ask, CallContext, Middleware, Stage
from promptsteps.blocks import text_of
from promptsteps.errors import RunError
from promptsteps.model.failures import describe, overflowed
from promptsteps.model.tokens import ASSUMED_WINDOW, count_system, known_window
from promptsteps.prompt.budget import fit
from promptsteps.prompt.sections import Section, estimate_tokens, join

log = logging.getLogger(__name__)

PROMPT_SHARE = 0.25
FULL_SHARE = 0.7
SUMMARY_REQUEST = (
    "Summarise this conversation for yourself: what the user told you, what was decided and done, "
    "and what is still open. Keep names and numbers. Call no tool."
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
        size = chat.size + estimate_tokens(question)
        if chat.size and size > (_window(ctx) or ASSUMED_WINDOW) * FULL_SHARE:
            reply = ctx.agent.call_model(ctx, {"role": "user", "content": SUMMARY_REQUEST})
            summary = text_of(reply.content)
            if not summary.strip() or reply.stop_reason in ("refusal", "tool_use"):
                raise RunError("The conversation is full, and has no summary. Start one with /new.")
            log.warning("The history neared the context window, so a summary replaces it.")
            _say_if_assumed(ctx)
            chat.restart()
            chat.count(reply)
            note = f'<note name="summary">\nThe conversation so far:\n{summary}\n</note>\n'
            chat.messages.append({"role": "user", "content": note})
        return _naming_an_overflow(proceed, question)


def _naming_an_overflow(proceed: Ask, question: str) -> str:
    """If the request overflows anyway, tell the user. A retry would run its tools twice."""
    from anthropic import APIError

    try:
        return proceed(question)
    except APIError as error:
        if overflowed(error):
            raise RunError(describe(error)) from error
        raise


def _say_if_assumed(ctx: CallContext) -> None:
    if not _window(ctx):
        advice = "Set CONTEXT_WINDOW to the real size."
        log.warning("The context window is assumed to be %s tokens. %s", ASSUMED_WINDOW, advice)


def _window(ctx: CallContext) -> int | None:
    return known_window(ctx.model, None if ctx.offline else ctx.agent.connect())
