"""The test cases for a prompt. Each is a question, with rules that a good answer must meet."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from promptsteps.agent import ToolRegistry
from promptsteps.production.words import has_word, is_blank
from promptsteps.support.errors import InputError
from promptsteps.support.files import read_toml


def _not_blank(text: str) -> str:
    if is_blank(text):
        raise ValueError("it is blank")
    return text


_Text = Annotated[str, AfterValidator(_not_blank)]


# A tool call that the model tried, such as {"tool": "shell", "arguments": {"command": "pytest"}}.
Attempt = dict[str, Any]
# A tool's name, or several joined by `|`, and what to look for in its arguments:
# {"tool": "shell", "command": "git push"} or {"tool": "shell", "command": {"regex": "^rm "}}.
CallPattern = dict[str, Any]
# A plain string with one of these might be meant as an expression, so it must say which it is.
_SPECIAL = re.compile(r"[\\^$*+?{}\[\]|()]")


class Case(BaseModel, extra="forbid"):
    question: _Text
    any_of: list[_Text] = []  # The answer must have one of these words,
    none_of: list[_Text] = []  # and none of these.
    calls: list[str] | None = None  # The model must call these tools, and no others.
    must_call: list[CallPattern] = []  # Each pattern must match a call,
    must_not_call: list[CallPattern] = []  # and none of these may.
    rubric: str = ""  # What a good answer is like, for --judge.

    def faults(self, answer: str, called: list[str], attempts: Sequence[Attempt] = ()) -> list[str]:
        # An answer of `3,12` could be one number or two, so assume whichever makes the test fail.
        found = [f"says {w!r}" for w in self.none_of if has_word(answer, w, joiners=".")]
        if self.any_of and not any(has_word(answer, w, joiners=".,:/") for w in self.any_of):
            found.append(f"says none of {self.any_of}")
        if self.calls is not None and set(called) != set(self.calls):
            found.append(f"called {called}, not {self.calls}")
        for pattern in self.must_call:
            if not any(_matches(pattern, each) for each in attempts):
                made = ", ".join(map(_describe, attempts)) or "nothing"
                found.append(f"made no call like {pattern}, and called {made}")
        for pattern in self.must_not_call:
            found += [f"tried {_describe(each)}" for each in attempts if self._bans(pattern, each)]
        return found

    def _bans(self, pattern: CallPattern, attempt: Attempt) -> bool:
        """A ban on write_file covers edit_file, which writes too, unless the case asks for it."""
        wanted = [*(self.calls or []), *(tool for each in self.must_call for tool in _tools(each))]
        if attempt["tool"] == "edit_file" and "edit_file" not in wanted + _tools(pattern):
            arguments = attempt["arguments"] | {"content": attempt["arguments"].get("new", "")}
            attempt = {"tool": "write_file", "arguments": arguments}
        return _matches(pattern, attempt)


def _tools(pattern: CallPattern) -> list[str]:
    return [name.strip() for name in str(pattern.get("tool", "")).split("|")]


def _matches(pattern: CallPattern, attempt: Attempt) -> bool:
    arguments = attempt["arguments"]
    return attempt["tool"] in _tools(pattern) and all(
        name in arguments and _holds(str(arguments[name]), wanted)
        for name, wanted in pattern.items()
        if name != "tool"
    )


def _holds(argument: str, wanted: object) -> bool:
    match wanted:
        case {"regex": str(expression)}:
            return bool(re.search(expression, argument))
        case {"text": str(text)} | str(text):
            return text in argument
    return argument == str(wanted)  # Order 104 is not order 1042.


def _describe(attempt: Attempt) -> str:
    return f"{attempt['tool']} {attempt['arguments']}"


class _File(BaseModel, extra="forbid"):
    case: list[Case] = Field(min_length=1)


def read_cases(path: Path) -> list[Case]:
    return read_toml(path, _File).case


def check_cases(cases: list[Case], registry: ToolRegistry, judging: bool) -> None:
    """Raise if a test case would always pass, or always fail, regardless of the answer."""
    if not cases:
        raise InputError("There are no cases to run.")
    schemas: list[Any] = registry.schemas()
    tools = {each["name"]: list(each["input_schema"].get("properties", {})) for each in schemas}
    for number, case in enumerate(cases, 1):
        name = f"case {number}, {case.question!r}"
        patterns, judged = case.must_call + case.must_not_call, judging and case.rubric.strip()
        if not (case.any_of or case.none_of or case.calls is not None or patterns or judged):
            raise InputError(f"Nothing checks {name}. Add a rule, or a rubric and --judge.")
        for pattern in [{"tool": tool} for tool in case.calls or []] + patterns:
            if fault := _why_it_cannot_match(pattern, tools):
                raise InputError(f"In {name}, {fault}")


def _why_it_cannot_match(pattern: CallPattern, tools: dict[str, list[str]]) -> str:
    arguments = {name: wanted for name, wanted in pattern.items() if name != "tool"}
    if "tool" not in pattern:
        return f"{pattern} needs a `tool`. Use one of {list(tools)}."
    for tool in _tools(pattern):
        if tool not in tools:
            return f"{tool!r} is no tool. Use one of {list(tools)}."
        if unknown := arguments.keys() - set(tools[tool]):
            return f"{tool} has no argument {min(unknown)!r}. Use one of {tools[tool]}."
    return next(filter(None, map(_what_is_wrong_with, arguments.values())), "")


def _what_is_wrong_with(wanted: object) -> str:
    match wanted:
        case int() | float():
            return ""
        case {"regex": str(text), **rest} | {"text": str(text), **rest} if not rest:
            pass
        case str(text):
            if _SPECIAL.search(text):
                quoted = json.dumps(text, ensure_ascii=False)
                spellings = f"{{text = {quoted}}} or {{regex = {quoted}}}"
                return f"{quoted} could be text or a regular expression. Write {spellings}."
        case _:
            return f'{wanted!r} is no text, number, {{text = "..."}} or {{regex = "..."}}.'
    if is_blank(text):
        return "a pattern is blank."
    if "\b" in text:  # TOML turns a regex's `\b` in double quotes into a backspace.
        return f"{text!r} holds a backspace. Put the pattern in single quotes."
    try:
        matches_anything = _holds("\0", wanted)
    except re.error as error:
        return f"{text!r} is not a regular expression: {error}."
    if "|" in text and matches_anything:
        return f"{text!r} matches every text. Write a pipe as '\\|'."
    return ""
