"""Cutting sections until the system prompt fits a number of tokens."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from markdown_it import MarkdownIt

from promptsteps.errors import InputError
from promptsteps.prompt.sections import ESSENTIAL, SEPARATOR, Section, join

MIN_HEAD_BYTES = 80  # Less than this is a heading with nothing under it.


@dataclass
class Fitted:
    sections: list[Section]
    cuts: dict[str, str]  # A section's name, and what became of it.


def fit(sections: list[Section], budget: int, count: Callable[[str], int]) -> Fitted:
    """Cut sections until they fit. Counting tokens is slow, so each round cuts by bytes."""
    fitted = Fitted(sections, {})
    room = _size(join(sections))
    while (tokens := count(join(fitted.sections))) > budget:
        if room == 0:
            raise InputError(
                f"The shortest system prompt takes {tokens} tokens. Raise --budget from {budget}."
            )
        room = int(min(room, _size(join(fitted.sections))) * budget / tokens * 0.95)
        fitted = _shrink(sections, room)
    return fitted


def _shrink(sections: list[Section], room: int) -> Fitted:
    """Hand out the room, the most important section first. What is kept keeps its place."""
    names = [section.name for section in sections if section.keep < ESSENTIAL]
    marker_room = max(_size(_dropped(names, 0)), min(_size(_dropped(names, room)), room // 5))
    room -= marker_room
    kept, cuts, dropped = {}, {}, []
    for index, section in sorted(enumerate(sections), key=lambda each: -each[1].keep):
        room -= len(SEPARATOR)
        if _size(section.text) <= room or section.keep >= ESSENTIAL:
            kept[index] = section
        elif head := _head(section, room):
            kept[index] = replace(section, text=head)
            cuts[section.name] = f"all but the first {_size(head) / _size(section.text):.0%}"
        else:
            dropped.append(section.name)
            cuts[section.name] = "all of it"
        room -= _size(section.text)
    result = [kept[index] for index in sorted(kept)]
    if dropped:
        result.append(Section("cuts", _dropped(dropped, marker_room), "the budget"))
    return Fitted(result, cuts)


def _head(section: Section, room: int) -> str:
    marker = f"\n\n[The rest of {section.name} was cut to fit the budget.]"
    room -= _size(marker) + len("\n```")
    if room < MIN_HEAD_BYTES:
        return ""
    head = section.text.encode()[:room].decode(errors="ignore")  # Drops a split character.
    if (line_end := head.rfind("\n")) > len(head) * 0.8:
        head = head[:line_end]  # Half a rule can mean its opposite.
    last = MarkdownIt().disable("inline").parse(head + marker)[-1]
    return head + (f"\n{last.markup}" if last.type == "fence" else "") + marker


def _dropped(names: list[str], room: int) -> str:
    by_name = f"[Cut to fit the budget: {', '.join(names)}]"
    return by_name if _size(by_name) <= room else f"[Sections cut to fit the budget: {len(names)}]"


def _size(text: str) -> int:
    return len(text.encode())
