"""The chat template: how a request becomes the turns that SmolLM2 reads before it answers.

So small a model heeds whatever is nearest to the question. The project's instructions are therefore
repeated there, whole. This text offers no tools: steps.py has already decided that none is needed.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from promptsteps.blocks import as_blocks, text_of

REMINDER_CHARS = 2000
OBEY = "Obey every rule above in your reply to this:"
FROM_RESULTS = "Tell me the outcome in a sentence or two, using only what the tools gave."
SEPARATOR = "\n\n---\n\n"
# An instruction file may hold the separator itself. So its section runs on to the next one
# that the lessons add, or to the end.
INSTRUCTIONS = re.compile(
    r"^## (?:Workspace Memory|Instructions from (.+?))\n.*?"
    rf"(?={SEPARATOR}(?:Tools you can call|## (?:Instructions from|Memory|Skill|Project\n|\w+\.md))"
    r"|\n</note>\n?\Z|\Z)",
    re.MULTILINE | re.DOTALL,
)
NOTE = re.compile(r'<note name="(.*)">\n')

Turn = dict[str, str]


@dataclass
class Call:
    name: str
    input: dict[str, Any]
    result: str = ""
    failed: bool = False

    @property
    def outcome(self) -> str:
        return f"{'failed' if self.failed else 'returned'}:\n{self.result}"


@dataclass
class Exchange:
    """One question, with the notes that came with it, the calls made for it and its answer."""

    question: str = ""
    notes: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    answer: str = ""


def read_exchanges(messages: list[dict[str, Any]]) -> list[Exchange]:
    """Regroup the API's messages by question."""
    exchanges, calls = [Exchange()], {}
    for message in messages:
        blocks = as_blocks(message["content"])
        if message["role"] == "user" and exchanges[-1].answer:
            exchanges.append(Exchange())
        latest = exchanges[-1]
        if message["role"] == "assistant" and all(b["type"] != "tool_use" for b in blocks):
            latest.answer += text_of(blocks)
        for block in blocks:
            if block["type"] == "tool_use":
                calls[block["id"]] = Call(block["name"], block["input"])
                latest.calls.append(calls[block["id"]])
            elif block["type"] == "tool_result":
                call = calls[block["tool_use_id"]]
                call.result = text_of(block.get("content"))
                call.failed = bool(block.get("is_error"))
            elif block["type"] == "text" and message["role"] != "assistant":
                if NOTE.match(block["text"]):
                    latest.notes.append(block["text"])
                else:
                    latest.question = f"{latest.question}\n\n{block['text']}".lstrip("\n")
    return exchanges


def instructions(system: str, exchanges: list[Exchange]) -> str:
    """Return the instruction files' sections as they now stand, after any notes on them."""
    if SEPARATOR not in system and not INSTRUCTIONS.match(system):
        return system  # A prompt of one section, as in s01, is all instructions.
    sections = {
        f"instructions:{found[1]}" if found[1] else "workspace_memory": found[0]
        for found in INSTRUCTIONS.finditer(system)
    }
    for note in (note for exchange in exchanges for note in exchange.notes):
        name = NOTE.findall(note)[0]
        if name.startswith(("workspace_memory", "instructions:")):
            sections[name] = found[0] if (found := INSTRUCTIONS.search(note)) else ""
    return "\n\n".join(filter(None, sections.values()))


def answer_turns(system: str, exchanges: list[Exchange], reminder: str) -> list[Turn]:
    """Write the conversation as plain turns, with the reminder just before the last question."""
    turns = [turn("system", system)] if system else []
    for exchange in exchanges:
        repeated = [reminder, "---"] if reminder and exchange is exchanges[-1] else []
        parts = [*repeated, *map(_untagged, exchange.notes)]
        if exchange.calls:
            parts += map(_report, exchange.calls)
            parts.append(f"I asked: {exchange.question}\n{FROM_RESULTS}")
        else:
            parts.append(f"{OBEY} {exchange.question}" if repeated else exchange.question)
        turns.append(turn("user", "\n\n".join(parts)))
        if exchange.answer:
            turns.append(turn("assistant", exchange.answer))
    return turns


def _untagged(note: str) -> str:
    """Return a note's text alone. Shown the tags, the model would put its answer in a note too."""
    return NOTE.sub("", note, count=1).strip().removesuffix("</note>").strip()


def _report(call: Call) -> str:
    """Word a call and its result as prose. Shown the call's JSON, the model would write another."""
    subject = next((f" on {value}" for value in call.input.values()), "")
    return f"{call.name}{subject} {call.outcome}"


def describe(call: Call) -> str:
    return f"{call.name} {json.dumps(call.input, ensure_ascii=False)}"


def turn(role: str, text: str) -> Turn:
    """Make one turn. A control token in `text` gets a space, so that it can't end the turn."""
    return {"role": role, "content": text.replace("<|", "< |")}
