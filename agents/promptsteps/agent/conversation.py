"""A conversation that only grows. What was sent is never changed: a change becomes a note."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from uuid import uuid4

from promptsteps.blocks import as_blocks
from promptsteps.model.replies import blocks, token_counts
from promptsteps.prompt.sections import SEPARATOR, Prompt
from promptsteps.tools import seen

if TYPE_CHECKING:
    from anthropic.types import Message, MessageParam, TextBlockParam, ToolParam

log = logging.getLogger(__name__)

_PLAIN_FACTS = ("clock", "project")


@dataclass
class Conversation:
    user: str = ""
    role: str = ""
    id: str = field(default_factory=lambda: uuid4().hex)
    # These three are fixed by the first request.
    system: list[TextBlockParam] = field(default_factory=list)
    tools: list[ToolParam] = field(default_factory=list)
    before: list[MessageParam] | None = None
    messages: list[MessageParam] = field(default_factory=list)
    # What the model was last told: each section's text, and the appended messages.
    told: dict[str, str] = field(default_factory=dict)
    after: list[MessageParam] = field(default_factory=list)
    spent: dict[str, int] = field(default_factory=dict)  # Tokens, over the latest question.
    size: int = 0  # Tokens in the latest request and its reply.
    readings: seen.Readings = field(default_factory=dict)  # What the model has seen of each file.

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Hold one question. If it fails, even by Ctrl-C, the conversation is as it was before."""
        saved = {name: copy(value) for name, value in vars(self).items()}
        self.spent = {}
        try:
            with seen.keep_in(self.readings):
                yield
        except BaseException:
            vars(self).update(saved)
            raise
        if self.spent:
            log.info(
                "Input tokens: %(fresh)d fresh, %(cache_write)d cache-written, "
                "%(cache_read)d cache-read. Output: %(output)d.",
                self.spent,
            )

    def update(self, prompt: Prompt, tools: list[ToolParam]) -> None:
        """Add a note to the unsent last message for each section that has changed."""
        if self.before is None:
            self._start(prompt, tools)
        elif (prompt.before, tools) != (self.before, self.tools):
            log.warning("The tools or the prepended messages changed. Only /new can apply that.")
        now = _by_name(prompt)
        stable = {section.name for section in prompt.sections if section.stable}
        content = as_blocks(self.messages[-1]["content"])
        is_question = content[0]["type"] != "tool_result"
        if not is_question:  # Text after a tool result invites an empty reply.
            now |= {name: old for name, old in self.told.items() if self._can_wait(name, now)}
        notes = [
            {"type": "text", "text": self._note(name, now.get(name), name in stable)}
            for name in self.told | now
            if self.told.get(name) != now.get(name)
        ]
        self.told = now
        # The API wants tool results first, and a model answers best with the question last.
        content = notes + content if is_question else content + notes
        self.messages[-1] = {"role": "user", "content": content}
        if is_question and prompt.after != self.after:
            self.messages += prompt.after
            self.after = prompt.after

    def add_reply(self, response: Message) -> None:
        self.messages.append({"role": "assistant", "content": blocks(response)})
        self.size = sum(token_counts(response).values())
        self.count(response)

    def count(self, response: Message) -> None:
        total = Counter(self.spent)
        total.update(token_counts(response))
        self.spent = dict(total)

    def restart(self) -> None:
        self.readings.clear()  # In place, since a summary restarts in the middle of a question.
        vars(self).update(vars(Conversation(self.user, self.role, readings=self.readings)))

    def _start(self, prompt: Prompt, tools: list[ToolParam]) -> None:
        if text := prompt.system:
            self.system = [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]
        self.tools, self.before = tools, prompt.before
        self.messages[:0] = prompt.before
        self.told = _by_name(Prompt([section for section in prompt.sections if section.stable]))

    def _can_wait(self, name: str, now: dict[str, str]) -> bool:
        """Say whether a section's change can wait for the next question. A rule's can't."""
        in_system = self.system and self.told[name] in self.system[0]["text"]
        return name in _PLAIN_FACTS or not (name in now or in_system)

    def _note(self, name: str, text: str | None, stable: bool) -> str:
        old = self.told.get(name)
        if old and self.system and old in self.system[0]["text"]:
            # The system prompt shows no names, so point at the section by its first line.
            line = old.partition("\n")[0][:60]
            gone = f'The part of the system prompt that begins "{line}" no longer applies.'
            text = f"{gone} It now reads:\n{text}" if text else gone
        elif old and stable:
            text = f"This replaces the last note of this name.\n{text}"
        return f'<note name="{name}">\n{text or "This no longer applies."}\n</note>\n'


def _by_name(prompt: Prompt) -> dict[str, str]:
    texts: dict[str, list[str]] = {}
    for section in prompt.sections:
        texts.setdefault(section.name, []).append(section.text)
    return {name: SEPARATOR.join(parts) for name, parts in texts.items()}
