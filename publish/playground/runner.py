"""Run a ContextBuilder on the playground's fields. This runs in the browser, under Pyodide."""

import io
import json
import logging
import shutil
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout, suppress
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from types import FrameType, SimpleNamespace
from typing import Any, TypedDict

from playground.marks import MAX_MESSAGE_CHARS, Parts, a_minute_later, after_edit, split
from promptsteps import InputError, kit

FILE = "<ContextBuilder>"
MAX_PROMPT_CHARS = 2_000_000  # More would freeze the page that has to show it.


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
    scope |= {"IDENTITY": state["identity"], "datetime": Clock, "kit": kit}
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


def _failure(error: BaseException) -> dict[str, Any]:
    if isinstance(error, InputError):  # A file's fault, and not the class's.
        return {"error": str(error)[:MAX_MESSAGE_CHARS], "line": None}
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == FILE]
    if isinstance(error, SyntaxError) and error.filename == FILE:
        lines.append(error.lineno)
    message = traceback.format_exception_only(error)[-1].strip()
    return {"error": message[:MAX_MESSAGE_CHARS], "line": lines[-1] if lines else None}
