"""Run a ContextBuilder on the playground's fields. This runs in the browser, under Pyodide."""

import io
import json
import logging
import shutil
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from datetime import datetime, timedelta, tzinfo
from itertools import takewhile
from pathlib import Path
from types import FrameType, SimpleNamespace
from typing import Any, TypedDict

from promptsteps import files
from promptsteps.prompt.sections import SEPARATOR, estimate_tokens

FILE = "<ContextBuilder>"
MAX_PROMPT_CHARS = 2_000_000  # More would freeze the page that has to show it.
MAX_MESSAGE_CHARS = 2000
Parts = list[tuple[str, str]]  # What made each piece of a prompt ("" for none), and its text.


class State(TypedDict):
    imports: str
    code: str
    identity: str
    tools: list[str]
    agents: str
    claude: str


def answer(request: str, folder: str) -> str:
    """Reply to the page. Its `view` is "now", or where the clock is a minute later."""
    asked = json.loads(request)
    state, view, now, log = asked["state"], asked["view"], datetime.now(), io.StringIO()
    try:
        parts = build(state, now, folder, log)
        if view == "now":
            before = parts
            with suppress(Exception):  # Built again, so that a new minute isn't taken for an edit.
                before = build(asked["before"], now, folder, io.StringIO())
            result = after_edit(before, parts)
        else:
            later = build(state, now + timedelta(minutes=1), folder, io.StringIO())
            result = a_minute_later(parts, later, outside=view == "outside")
    except BaseException as error:  # Even `exit()` is only a mistake in the visitor's class.
        result = _failure(error)
    return json.dumps(result | {"log": log.getvalue()[-MAX_MESSAGE_CHARS:]})


def build(state: State, now: datetime, folder: str, log: io.StringIO) -> Parts:
    """Return the prompt at this moment. The files go in `folder`, which must be new."""

    class Clock(datetime):
        @classmethod
        def now(cls, tz: tzinfo | None = None) -> Any:
            return now.astimezone(tz) if tz else now

    scope: dict[str, Any] = {}
    exec(state["imports"], scope)
    scope |= {"IDENTITY": state["identity"], "datetime": Clock, "kit": files}
    scope["ToolRegistry"] = SimpleNamespace  # The class names it in a type hint.
    registry = SimpleNamespace(tools=dict.fromkeys(state["tools"]))
    returned: Parts = []

    def record(frame: FrameType, event: str, value: object) -> None:
        code = frame.f_code
        ours = code.co_filename == FILE and code.co_name.isidentifier()
        if ours and event == "return" and isinstance(value, str):
            returned.append((code.co_name, value))

    logging.basicConfig(stream=log, level=logging.INFO, format="%(message)s", force=True)
    workspace = Path(folder)
    workspace.mkdir(parents=True)
    try:
        for name, text in [("AGENTS.md", state["agents"]), ("CLAUDE.md", state["claude"])]:
            if text:
                (workspace / name).write_bytes(text.encode(errors="replace"))
        with redirect_stdout(log), redirect_stderr(log):
            exec(compile(state["code"], FILE, "exec"), scope)
            if "ContextBuilder" not in scope:
                raise NameError("name 'ContextBuilder' is not defined")
            sys.setprofile(record)
            prompt = scope["ContextBuilder"](workspace, registry).build_system_prompt()
    finally:
        sys.setprofile(None)
        shutil.rmtree(workspace, ignore_errors=True)
    if not isinstance(prompt, str):
        raise TypeError(f"build_system_prompt must return a str, not {type(prompt).__name__}")
    if len(prompt) > MAX_PROMPT_CHARS:
        raise ValueError(f"the prompt is over {MAX_PROMPT_CHARS:,} characters")
    sources = [each for each in returned if each[0] != "build_system_prompt"]
    return split(prompt, [("IDENTITY", str(scope["IDENTITY"])), *sources])


def split(prompt: str, sources: Parts) -> Parts:
    """Find each source's text, longest first. A file may hold the separator, or another part."""
    parts = [("", prompt)]
    for source, text in sorted(sources, key=lambda each: -len(each[1])):
        for index, (owner, rest) in enumerate(parts):
            if text and not owner and text in rest:
                before, _, after = rest.partition(text)
                parts[index : index + 1] = [("", before), (source, text), ("", after)]
                break
    return [part for part in parts if part[1]]


def after_edit(before: Parts, parts: Parts) -> dict[str, Any]:
    """Mark from the first line that differs to the last, and list the lines that came and went."""
    old, new = _join(before).split("\n"), _join(parts).split("\n")
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    gone, came = old[head : len(old) - tail], new[head : len(new) - tail]
    start = sum(len(line) + 1 for line in new[:head])
    result = _marked(parts, start, start + len("\n".join(came)))
    earlier = dict(before)
    for part, (source, _) in zip(result["parts"], parts, strict=True):
        part["change"] = part["tokens"] - estimate_tokens(earlier.get(source, ""))
    return result | {
        "change": _tokens(parts) - _tokens(before),
        "added": _only_in(came, gone),
        "removed": _only_in(gone, came),
    }


def _only_in(lines: list[str], others: list[str]) -> str:
    no_news = {*others, *SEPARATOR.split("\n")}
    return "\n".join(line for line in lines if line not in no_news)[:MAX_MESSAGE_CHARS]


def a_minute_later(first: Parts, later: Parts, outside: bool) -> dict[str, Any]:
    """Mark the prefix that two prompts share. As in s05, the lines that changed can be a note."""
    old, new = (_join(parts).split("\n") for parts in (first, later))
    moved = set(old) ^ set(new) if outside else set()
    first, later = _without(moved, first), _without(moved, later)
    note = "\n".join(line for line in new if line in moved)
    shared = _shared(_join(first), _join(later))
    result = _marked([*later, ("note", note)] if note else later, 0, shared)
    reused = sum(estimate_tokens(part["pieces"][1]) for part in result["parts"])
    return result | {"reused": reused}


def _without(lines: set[str], parts: Parts) -> Parts:
    return [
        (source, "\n".join(line for line in text.split("\n") if line not in lines))
        for source, text in parts
    ]


def _marked(parts: Parts, start: int, end: int) -> dict[str, Any]:
    """Cut each part in three: before the marked stretch of the prompt, in it, and after it."""
    shown = []
    for source, text in parts:
        a, b = max(start, 0), max(end, 0)
        pieces = [text[:a], text[a:b], text[b:]]
        shown.append({"source": source, "pieces": pieces, "tokens": estimate_tokens(text)})
        start, end = start - len(text), end - len(text)
    return {"parts": shown, "tokens": _tokens(parts)}


def _failure(error: BaseException) -> dict[str, Any]:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == FILE]
    if isinstance(error, SyntaxError) and error.filename == FILE:
        lines.append(error.lineno)
    message = traceback.format_exception_only(error)[-1].strip()
    return {"error": message[:MAX_MESSAGE_CHARS], "line": lines[-1] if lines else None}


def _join(parts: Parts) -> str:
    return "".join(text for _, text in parts)


def _tokens(parts: Parts) -> int:
    return sum(estimate_tokens(text) for _, text in parts)


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    same = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return sum(1 for _ in same)
