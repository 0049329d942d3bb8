"""A prompt is a list of named sections. It is never split again: files contain the separator."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anthropic.types import MessageParam

SEPARATOR = "\n\n---\n\n"


@dataclass(frozen=True)
class Section:
    name: str
    text: str
    source: str = ""
    stable: bool = True  # False if it depends on the clock, the question or the step.
    priority: int | None = None  # That of the builder that made it.


@dataclass
class Prompt:
    sections: list[Section] = field(default_factory=list)
    before: list[MessageParam] = field(default_factory=list)
    after: list[MessageParam] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)  # What, and why.

    @property
    def system(self) -> str:
        return join(section for section in self.sections if section.stable)


def join(sections: Iterable[Section]) -> str:
    return SEPARATOR.join(section.text for section in sections)


def estimate_tokens(text: str) -> int:
    """Guess on the high side: three ASCII characters to a token, two tokens to a Chinese one."""
    plain = len(text.encode("ascii", "ignore"))
    return math.ceil((plain + 2 * (len(text.encode()) - plain)) / 3)
