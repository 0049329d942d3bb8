"""Lesson s10: cutting the prompt and summarising the history, to fit the context window."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from markdown_it import MarkdownIt

from promptsteps import local
from promptsteps.agent import Ask, CallContext, Middleware, Stage
from promptsteps.builders import SEPARATOR, Section, join
from promptsteps.conversation import Conversation
from promptsteps.support.content import estimate_tokens, text_of
from promptsteps.support.counting import count_system, known_window
from promptsteps.support.endpoint import Endpoint
from promptsteps.support.errors import InputError, RunError, WindowError
from promptsteps.support.failures import describe, overflowed
from promptsteps.support.results import both_ends
from promptsteps.support.settings import chosen_window
from promptsteps.support.window import estimate_request

if TYPE_CHECKING:
    from anthropic.types import Message, MessageParam

log = logging.getLogger("promptsteps.prompt")

T = TypeVar("T")

ESSENTIAL = 100  # Such a section is never cut.
KEEP = {
    "identity": ESSENTIAL,
    "runtime_context": 90,
    "workspace_memory": 80,
    "instructions": 80,  # One less for each folder above the workspace.
    "memory": 45,
    "bootstrap": 40,
    "tool_hint": 30,
    "skill": 25,
    "skills": 20,
    "project": 10,
}

ASSUMED_WINDOW = 200_000
# These two are shares of the context window.
PROMPT_SHARE = 0.25
SUMMARISE_AT = 0.7
SUMMARY_REQUEST = (
    "Summarise this conversation for yourself: what the user told you, what was decided and done, "
    "and what is still open. Keep names and numbers. Be brief. Call no tool."
)

# If cutting a section would leave fewer bytes than this, drop it all: only a heading would remain.
MIN_HEAD_BYTES = 80
_TOO_SMALL = "The shortest system prompt takes {tokens} tokens. Raise --budget from {budget}."


@dataclass
class Fitted:
    sections: list[Section]
    cuts: dict[str, str]  # How much each section lost.


@dataclass
class Budget(Middleware):
    prompt_stage = Stage.FIT
    tokens: int | None = None

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        budget = self.tokens or int((_window(ctx) or ASSUMED_WINDOW) * PROMPT_SHARE)
        stable = [section for section in sections if section.stable]
        # A text never has more tokens than bytes, so a short prompt needs no count.
        if len(join(stable).encode()) <= budget:
            return sections
        estimating = ctx.offline

        def count(text: str) -> int:
            nonlocal estimating
            tokens = None if estimating else count_system(text, Endpoint(*ctx.agent.connect()))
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


def importance(section: Section) -> int:
    if section.keep != Section.keep or section.kind not in KEEP:  # Its own number comes first.
        return section.keep
    return KEEP[section.kind] - int(section.values.get("folders_up", 0))


def fit(sections: list[Section], budget: int, count: Callable[[str], int]) -> Fitted:
    fitted = Fitted(sections, {})
    room = _size(join(sections))
    while (tokens := count(join(fitted.sections))) > budget:
        if room == 0:
            raise InputError(_TOO_SMALL.format(tokens=tokens, budget=budget))
        # Each count is a network call, so guess how many bytes will fit, and aim a little low.
        room = int(min(room, _size(join(fitted.sections))) * budget / tokens * 0.95)
        fitted = _shrink(sections, room)
    return fitted


def _shrink(sections: list[Section], room: int) -> Fitted:
    marker_room = _room_for_marker(sections, room)
    room -= marker_room
    texts = {}
    for place, section in sorted(enumerate(sections), key=lambda each: -importance(each[1])):
        room -= len(SEPARATOR)
        is_whole = _size(section.text) <= room or importance(section) >= ESSENTIAL
        texts[place] = section.text if is_whole else _head(section, room)
        room -= _size(section.text)
    return _with_cuts_named(sections, texts, marker_room)


def _room_for_marker(sections: list[Section], room: int) -> int:
    names = [section.name for section in sections if importance(section) < ESSENTIAL]
    return max(_size(_dropped(names, 0)), min(_size(_dropped(names, room)), room // 5))


def _with_cuts_named(sections: list[Section], texts: dict[int, str], marker_room: int) -> Fitted:
    """Put what is left of each section back in its place, and say what is gone."""
    cuts, dropped = {}, []
    for section, text in ((sections[place], text) for place, text in texts.items()):
        if text != section.text:
            share = _size(text) / _size(section.text)
            cuts[section.name] = f"all but the first {share:.0%}" if text else "all of it"
            dropped += [] if text else [section.name]
    kept = [replace(each, text=texts[n]) for n, each in enumerate(sections) if texts[n]]
    marker = [Section("cuts", _dropped(dropped, marker_room), "the budget")] if dropped else []
    return Fitted(kept + marker, cuts)


def _head(section: Section, room: int) -> str:
    marker = f"\n\n[The rest of {section.name} was cut to fit the budget.]"
    room -= _size(marker) + len("\n```")
    if room < MIN_HEAD_BYTES:
        return ""
    # The slice may split a character, so drop the broken piece.
    head = section.text.encode()[:room].decode(errors="ignore")
    if (line_end := head.rfind("\n")) > len(head) * 0.8:
        # Cut at the end of a line, because half of an instruction can mean its opposite.
        head = head[:line_end]
    last = MarkdownIt().disable("inline").parse(head + marker)[-1]
    return head + (f"\n{last.markup}" if last.type == "fence" else "") + marker


def _dropped(names: list[str], room: int) -> str:
    by_name = f"[Cut to fit the budget: {', '.join(names)}]"
    return by_name if _size(by_name) <= room else f"[Sections cut to fit the budget: {len(names)}]"


def _size(text: str) -> int:
    return len(text.encode())


class Summarise(Middleware):
    def on_agent(self, ctx: CallContext, question: str, proceed: Ask) -> str:
        chat = ctx.conversation
        if _is_nearly_full(ctx, question):
            reply = _ask_for_summary(ctx)
            if summary := _finished_summary(ctx, reply):
                chat.restart()
                note = f'<note name="summary">\nThe conversation so far:\n{summary}\n</note>\n'
                chat.messages.append({"role": "user", "content": note})
            chat.count(reply)
        return _overflow_as_error(proceed, question)


def _is_nearly_full(ctx: CallContext, question: str) -> bool:
    chat = ctx.conversation
    size = max(chat.size, estimate_request(vars(chat))) + estimate_tokens(question)
    return bool(chat.size) and size > (_window(ctx) or ASSUMED_WINDOW) * SUMMARISE_AT


def _finished_summary(ctx: CallContext, reply: Message) -> str:
    """Return the summary, or "" if it was cut off, since half of one would lose the rest."""
    summary = text_of(reply.content)
    if not summary.strip() or reply.stop_reason in ("refusal", "tool_use"):
        raise RunError("The conversation is full, and has no summary. Start a new one.")
    if reply.stop_reason not in ("end_turn", "stop_sequence"):
        log.warning("The summary of the history was cut off, so the history is kept.")
        return ""
    log.warning("The history neared the context window, so a summary replaces it.")
    log.info("Summary: %s", summary.strip())
    _say_if_assumed(ctx)
    return summary


def _ask_for_summary(ctx: CallContext) -> Message:
    """Ask the model to summarise the conversation.

    If the request is too long, send a shortened transcript without tool calls or their results.
    """
    request: MessageParam = {"role": "user", "content": SUMMARY_REQUEST}
    with suppress(WindowError):
        return _overflow_as_error(ctx.agent.call_model, ctx, request)
    log.warning("The history is too long to summarise whole. Tool results are left out.")
    talk = "\n".join(f"{m['role']}: {text_of(m['content'])}" for m in ctx.conversation.messages)
    talk = both_ends(talk, tokens=(_window(ctx) or ASSUMED_WINDOW) // 2)
    request = {"role": "user", "content": f"{talk}\n\n{SUMMARY_REQUEST}"}
    blank = Conversation(ctx.user, ctx.role)
    return ctx.agent.call_model(replace(ctx, conversation=blank), request)


def _overflow_as_error(action: Callable[..., T], *arguments: object) -> T:
    """Call `action`, and turn the API's "request too long" error into a `WindowError`."""
    from anthropic import APIError

    try:
        return action(*arguments)
    except APIError as error:
        if overflowed(error):
            # Don't start the question again. The model may have run tools, and would repeat them.
            raise WindowError(describe(error)) from error
        raise


def _say_if_assumed(ctx: CallContext) -> None:
    if not _window(ctx):
        advice = "Set CONTEXT_WINDOW to the real size."
        log.warning("The context window is assumed to be %s tokens. %s", ASSUMED_WINDOW, advice)


def _window(ctx: CallContext) -> int | None:
    if ctx.model == local.model_name():
        return min(local.CONTEXT_TOKENS, chosen_window() or local.CONTEXT_TOKENS)
    return known_window(ctx.model, None if ctx.offline else Endpoint(*ctx.agent.connect()))
