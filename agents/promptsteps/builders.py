"""Lesson s04: each builder writes a part of the prompt, and `ContextBuilder` runs them in order.

A prompt stays a list of sections until it is sent. The joined text could not be split again,
because an AGENTS.md may itself contain the separator.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from promptsteps.support.content import as_blocks, well_formed
from promptsteps.support.errors import InputError, with_place

if TYPE_CHECKING:
    from anthropic.types import MessageParam, ToolParam

SEPARATOR = "\n\n---\n\n"

log = logging.getLogger("promptsteps.prompt")


@dataclass(frozen=True)
class Section:
    name: str
    text: str
    source: str = ""
    stable: bool = True  # False keeps it out of the system prompt (s05).
    priority: int | None = None  # That of its builder, for --explain.
    values: Mapping[str, str] = field(default_factory=dict)  # For its template (s09).
    # Set these two on a section of your own. The standard ones are in the tables of s10 and s11.
    keep: int = 50
    modes: tuple[str, ...] = ("full",)

    @property
    def kind(self) -> str:
        """Return `instructions` for a section named `instructions:api/AGENTS.md`."""
        return self.name.partition(":")[0]

    def __post_init__(self) -> None:
        vars(self).update(name=well_formed(self.name), text=well_formed(self.text))


@dataclass
class Prompt:
    sections: list[Section] = field(default_factory=list)
    before: list[MessageParam] = field(default_factory=list)
    after: list[MessageParam] = field(default_factory=list)
    # These two are for --explain.
    left_out: list[tuple[str, str]] = field(default_factory=list)
    tools: list[ToolParam] = field(default_factory=list)

    @property
    def system(self) -> str:
        return join(section for section in self.sections if section.stable)


def join(sections: Iterable[Section]) -> str:
    return SEPARATOR.join(section.text for section in sections)


@dataclass
class Request:
    """What a builder is given."""

    question: str = ""
    messages: list[MessageParam] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)  # Builders share this.
    tools: list[str] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)
    explaining: bool = False  # --explain lists an error instead of raising it.

    def leave_out(self, name: str, reason: object, warn: bool = False) -> None:
        self.left_out.append((name, str(reason)))
        if warn and not self.explaining:
            log.warning("Left out %s: %s", name, reason)

    def stop(self, name: str, error: Exception) -> None:
        """Raise `error`, except under --explain, which lists the error and carries on."""
        if not self.explaining:
            raise error
        self.leave_out(name, f"{str(error).rstrip('.')}. This stops a question.")


@dataclass
class Contribution:
    prepend_system: str | Sequence[Section] = ""
    append_system: str | Sequence[Section] = ""
    prepend_messages: Sequence[MessageParam] = ()
    append_messages: Sequence[MessageParam] = ()


# A plain string goes at the end of the system prompt.
Build = Callable[[Request], Contribution | str | None]


@dataclass
class Builder:
    build: Build
    match: Callable[[Request], object]
    priority: int
    required: bool
    section: Section  # It has the name and the settings, and `build` supplies the text.

    def run(self, request: Request) -> Contribution:
        name = self.section.name
        try:
            if not self.match(request):
                request.leave_out(name, "does not match")
                return Contribution()
            part = self.build(request) or ""
            if isinstance(part, str):
                part = Contribution(append_system=part)
            sections = self.sections(part.prepend_system) + self.sections(part.append_system)
            fault = _find_fault(part.prepend_messages, part.append_messages)
        except Exception as error:
            if self.required:
                request.stop(name, error)
            else:
                request.leave_out(name, with_place(error), warn=True)
            return Contribution()
        if fault:
            request.stop(name, InputError(f"The builder {name} {fault}"))
            return Contribution()
        if not (sections or part.prepend_messages or part.append_messages):
            request.leave_out(name, "nothing to add")
        return part

    def sections(self, system: str | Sequence[Section]) -> list[Section]:
        made = [replace(self.section, text=system)] if isinstance(system, str) else system
        return [replace(each, priority=self.priority) for each in made if each.text.strip()]


class _HasTools(Protocol):
    @property
    def tools(self) -> Mapping[str, object]: ...


@dataclass
class ContextBuilder:
    workspace: Path
    registry: _HasTools
    builders: list[Builder] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.workspace = Path(self.workspace).resolve()

    def builder(
        self,
        priority: int,
        *,
        match: Callable[[Request], object] = lambda _: True,
        required: bool = False,
        source: str = "code",
        **section: Any,
    ) -> Callable[[Build], Build]:
        """Register a builder. Other keywords, such as `stable`, go to its `Section`."""

        def register(build: Build) -> Build:
            blank = Section(build.__name__, "", source, **section)
            self.builders.append(Builder(build, match, priority, required, blank))
            return build

        return register

    def remove(self, name: str) -> None:
        self.builders = [builder for builder in self.builders if builder.section.name != name]

    def build(self, request: Request) -> Prompt:
        prompt = self._blank_prompt(request)
        first: list[Section] = []
        for builder in sorted(self.builders, key=lambda builder: builder.priority):
            part = builder.run(request)
            first += builder.sections(part.prepend_system)
            prompt.sections += builder.sections(part.append_system)
            prompt.before += part.prepend_messages
            prompt.after += part.append_messages
        prompt.sections[:0] = first
        return prompt

    def _blank_prompt(self, request: Request) -> Prompt:
        request.tools, request.left_out = list(self.registry.tools), []
        request.messages = deepcopy(request.messages)  # So that no builder can change the past.
        prompt = Prompt(left_out=request.left_out)
        if request.explaining:
            prompt.tools = getattr(self.registry, "schemas", list)()
        return prompt


def _find_fault(before: Sequence[MessageParam], after: Sequence[MessageParam]) -> str:
    """Return the reason why the API would reject these messages, or "" if they are valid.

    The messages are checked in the order that they are sent: `before`, a question, then `after`.
    """
    question: MessageParam = {"role": "user", "content": "?"}
    messages = [*before, question, *after]
    if messages[-1]["role"] == "assistant":
        return (
            "ends the request on an assistant message, which the API rejects. Put examples in "
            "prepend_messages, or ask for the opening words in append_system."
        )
    waiting: set[str] = set()
    for message in messages:
        blocks = as_blocks(message["content"])
        if message["role"] not in ("user", "assistant"):
            return f"adds a {message['role']} message. Put system text in append_system."
        if not blocks or any(b["type"] == "text" and not b["text"].strip() for b in blocks):
            return "adds an empty message. Return None when there is nothing to add."
        results = [b.get("tool_use_id") for b in blocks if b["type"] == "tool_result"]
        if set(results) != waiting or any(b["type"] == "text" for b in blocks[: len(results)]):
            return "splits a tool call from its result. Start the next message with the result."
        waiting = {b["id"] for b in blocks if b["type"] == "tool_use"}
    return ""
