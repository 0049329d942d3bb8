"""Lesson s05: a conversation that only grows, so that the API can reuse what it has cached."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from promptsteps.builders import SEPARATOR, Prompt
from promptsteps.kit import blocks
from promptsteps.support.content import as_blocks
from promptsteps.support.errors import InputError
from promptsteps.support.failed_calls import note_of_calls
from promptsteps.support.files import read_text
from promptsteps.support.saving import save_file

if TYPE_CHECKING:
    from anthropic.types import Message, MessageParam, TextBlockParam, ToolParam

log = logging.getLogger(__name__)
prompt_log = logging.getLogger("promptsteps.prompt")

FORMAT = 1
MAX_SAVED_BYTES = 256 * 1024 * 1024
_FIXED_AT_THE_START = (
    "The tools or the prepended messages have changed. This conversation keeps those that it began "
    "with, and a new conversation will get the change."
)
_NEVER_URGENT = ("clock", "project")
# Saved conversations have these keys, so they can't be renamed.
_STORED_NAMES = {"sections_sent": "told", "appended": "after", "usage": "spent"}


@dataclass
class Conversation:
    user: str = ""
    role: str = ""
    id: str = field(default_factory=lambda: uuid4().hex)
    # `system`, `tools` and `before` are set by the first request, and then stay the same.
    system: list[TextBlockParam] = field(default_factory=list)
    tools: list[ToolParam] = field(default_factory=list)
    before: list[MessageParam] | None = None  # Messages that go ahead of the first question.
    messages: list[MessageParam] = field(default_factory=list)
    # Each section's text, as the model last saw it.
    sections_sent: dict[str, str] = field(default_factory=dict)
    # The messages last appended to a question, kept so as not to send them twice.
    appended: list[MessageParam] = field(default_factory=list)
    usage: dict[str, int] = field(default_factory=dict)  # Tokens used by the latest question.
    size: int = 0  # The number of tokens in the latest request and its reply together.

    @contextmanager
    def turn(self) -> Iterator[None]:
        """If the block fails, even by Ctrl-C, remove the messages that it added.

        What its tools did can't be undone, so a note says which calls ran.
        """
        saved = {name: copy(value) for name, value in vars(self).items()}
        self.usage = {}
        try:
            yield
        except BaseException:
            earlier = [*(self.before or []), *saved["messages"]]
            note = note_of_calls(_blocks_added(earlier, self.messages))
            vars(self).update(saved)
            self.messages += [{"role": "user", "content": note}] if note else []
            raise
        if self.usage:
            log.info(
                "Input tokens: %(fresh)d fresh, %(cache_write)d cache-written, "
                "%(cache_read)d cache-read. Output: %(output)d.",
                self.usage,
            )

    def update(self, prompt: Prompt, tools: list[ToolParam]) -> None:
        """Tell the model what has changed in the prompt since it was last told."""
        self._fix_the_start(prompt, tools)
        sent, now = self.sections_sent, self._texts_to_tell(prompt)
        changed = [name for name in sent | now if sent.get(name) != now.get(name)]
        notes = [self._note(name, now.get(name), prompt) for name in changed]
        self._add_to_newest_message(notes, prompt)
        self.sections_sent = now

    def add_reply(self, response: Message) -> None:
        # A reply that was cut off or refused would spoil every later request.
        if response.stop_reason in ("tool_use", "end_turn", "stop_sequence"):
            self.messages.append({"role": "assistant", "content": blocks(response)})
        self.size = sum(token_counts(response).values())
        self.count(response)

    def count(self, response: Message) -> None:
        total = Counter(self.usage)
        total.update(token_counts(response))
        self.usage = dict(total)

    def drop_thinking(self) -> None:
        """Delete the model's thinking, which another model's API would reject."""
        for number, message in enumerate(self.messages):
            kept = [b for b in as_blocks(message["content"]) if not b["type"].endswith("thinking")]
            # Edit a copy, so that the original message is still there if we must undo this.
            self.messages[number] = message = copy(message)
            message["content"] = kept

    def restart(self) -> None:
        vars(self).update(vars(Conversation(self.user, self.role)))

    def save(self, path: Path | str) -> None:
        """Write the conversation to a file that only you can read. A failure keeps the old file."""
        text = json.dumps({"format": FORMAT, "value": self.to_stored()})
        try:
            save_file(Path(path), text.encode(), mode=0o600)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None

    @classmethod
    def load(cls, path: Path | str) -> Conversation:
        """Load a conversation from a file that `save` wrote, so that it can be continued."""
        with suppress(ValueError, TypeError):
            match json.loads(read_text(Path(path), limit=MAX_SAVED_BYTES)):
                case {"format": version, "value": {"messages": list()} as stored}:
                    if version != FORMAT:
                        raise InputError(f"{path} was saved by a newer release. Upgrade this one.")
                    return cls.from_stored(stored)
                case {"sections_sent": dict()}:
                    raise InputError(f"{path} was saved by agent.py, and only agent.py opens it.")
        raise InputError(f"{path} is not a saved conversation. Name another file.")

    def to_stored(self) -> dict[str, Any]:
        return {_STORED_NAMES.get(name, name): value for name, value in asdict(self).items()}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Conversation:
        fields = {key: name for name, key in _STORED_NAMES.items()}
        # Ignore the `readings` key, which only an earlier version of this package saved.
        return cls(**{fields.get(key, key): stored[key] for key in stored if key != "readings"})

    def _fix_the_start(self, prompt: Prompt, tools: list[ToolParam]) -> None:
        if self.before is not None:
            if (prompt.before, tools) != (self.before, self.tools):
                prompt_log.warning(_FIXED_AT_THE_START)
            return
        if text := prompt.system:
            self.system = [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]
        self.tools, self.before = tools, prompt.before
        self.messages[:0] = prompt.before
        self.sections_sent = _by_name(Prompt([each for each in prompt.sections if each.stable]))

    def _is_at_a_question(self) -> bool:
        return bool(as_blocks(self.messages[-1]["content"])[0]["type"] != "tool_result")

    def _texts_to_tell(self, prompt: Prompt) -> dict[str, str]:
        now = _by_name(prompt)
        if self._is_at_a_question():
            return now
        # Text after a tool's result invites an empty reply, so hold back whatever can wait.
        return now | {n: old for n, old in self.sections_sent.items() if self._can_wait(n, now)}

    def _can_wait(self, name: str, now: dict[str, str]) -> bool:
        in_system = self.system and self.sections_sent[name] in self.system[0]["text"]
        return name in _NEVER_URGENT or not (name in now or in_system)

    def _add_to_newest_message(self, notes: list[str], prompt: Prompt) -> None:
        added: list[Any] = [{"type": "text", "text": note} for note in notes]
        content, is_question = as_blocks(self.messages[-1]["content"]), self._is_at_a_question()
        # A model answers best when the question comes last, but tool results must come first.
        content = added + content if is_question else content + added
        self.messages[-1] = {"role": "user", "content": content}
        if is_question and prompt.after != self.appended:
            self.messages += prompt.after
            self.appended = prompt.after

    def _note(self, name: str, text: str | None, prompt: Prompt) -> str:
        old = self.sections_sent.get(name)
        if old and self.system and old in self.system[0]["text"]:
            # The model never saw the section's name, so quote its first line.
            line = old.partition("\n")[0][:60]
            gone = f'The part of the system prompt that begins "{line}" no longer applies.'
            text = f"{gone} It now reads:\n{text}" if text else gone
        elif old and any(each.stable for each in prompt.sections if each.name == name):
            text = f"This replaces the last note of this name.\n{text}"
        return f'<note name="{name}">\n{text or "This no longer applies."}\n</note>\n'


def _blocks_added(earlier: list[MessageParam], now: list[MessageParam]) -> list[Any]:
    # Go by ids and not by position, since a summary may have replaced the earlier messages.
    known = {block.get("id") for each in earlier for block in as_blocks(each["content"])} - {None}
    return [b for each in now for b in as_blocks(each["content"]) if b.get("id") not in known]


def _by_name(prompt: Prompt) -> dict[str, str]:
    texts: dict[str, list[str]] = {}
    for section in prompt.sections:
        texts.setdefault(section.name, []).append(section.text)
    return {name: SEPARATOR.join(parts) for name, parts in texts.items()}


def token_counts(response: Message) -> dict[str, int]:
    """Return how many tokens one call to the model used. A count that the server left out is 0.

    To get the size of the request, add up the counts `fresh`, `cache_write` and `cache_read`.
    """
    fields = {
        "fresh": "input_tokens",
        "cache_write": "cache_creation_input_tokens",
        "cache_read": "cache_read_input_tokens",
        "output": "output_tokens",
    }
    return {kind: getattr(response.usage, name, 0) or 0 for kind, name in fields.items()}
