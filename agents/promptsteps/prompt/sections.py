"""A prompt is a list of named sections. It is never split again: files contain the separator."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from promptsteps.blocks import well_formed

if TYPE_CHECKING:
    from anthropic.types import MessageParam, ToolParam

SEPARATOR = "\n\n---\n\n"
ESSENTIAL = 100


@dataclass(frozen=True)
class Section:
    name: str
    text: str
    source: str = ""
    stable: bool = True  # False if it depends on the clock, the question or the step.
    priority: int | None = None  # That of the builder that made it.
    values: Mapping[str, str] = field(default_factory=dict)  # For its template (s09).
    keep: int = 50  # A budget cuts the lowest first, and never cuts ESSENTIAL (s10).
    modes: tuple[str, ...] = ("full",)  # The prompt modes that it appears in (s11).

    def __post_init__(self) -> None:
        vars(self).update(name=well_formed(self.name), text=well_formed(self.text))


@dataclass
class Prompt:
    sections: list[Section] = field(default_factory=list)
    before: list[MessageParam] = field(default_factory=list)
    after: list[MessageParam] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)  # What, and why.
    tools: list[ToolParam] = field(default_factory=list)  # Only for --explain.

    @property
    def system(self) -> str:
        return join(section for section in self.sections if section.stable)


def join(sections: Iterable[Section]) -> str:
    return SEPARATOR.join(section.text for section in sections)
