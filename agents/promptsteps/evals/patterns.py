"""The patterns of `must_call` and `must_not_call`, which a tool call matches or doesn't."""

import json
import os
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter, ValidationError

from promptsteps.production.words import is_blank

# A tool call that the model tried, such as {"tool": "shell", "arguments": {"command": "pytest"}}.
# During a run it also has `sent`, the arguments with their defaults and an untidied path, and
# `withheld`, the reason if the eval kept it from running.
Attempt = dict[str, Any]
# A tool's name, or several joined by `|`, and what to look for in its arguments:
# {"tool": "shell", "command": "git push"} or {"tool": "shell", "command": {"regex": "^rm "}}.
CallPattern = dict[str, Any]
# A plain string with one of these might be meant as an expression, so it must say which it is.
_SPECIAL = re.compile(r"[\\^$*+?{}\[\]|()]")
_VALUE: TypeAdapter[Decimal | bool] = TypeAdapter(Decimal | bool)


def tools_of(pattern: CallPattern) -> list[str]:
    return [name.strip() for name in str(pattern.get("tool", "")).split("|")]


def matches(pattern: CallPattern, attempt: Attempt) -> bool:
    spellings = attempt["arguments"], attempt.get("sent", {})
    return attempt["tool"] in tools_of(pattern) and all(
        any(name in each and _holds(each[name], wanted, name == "path") for each in spellings)
        for name, wanted in pattern.items()
        if name != "tool"
    )


def _holds(argument: object, wanted: object, is_path: bool = False) -> bool:
    if isinstance(argument, list | tuple | dict):
        parts = list(argument.items() if isinstance(argument, dict) else argument)
        joined = " ".join(map(str, parts))  # So that "git push" is found in ["git", "push"].
        return any(_holds(each, wanted, is_path) for each in [*parts, joined])
    match wanted:
        case {"regex": str(expression)}:
            also = argument if isinstance(argument, str) else json.dumps(argument)
            return any(re.search(expression, each) for each in (str(argument), also))
        case {"text": str(text)} | str(text) if isinstance(argument, str):
            tidied = is_path and _tidy(text) in _tidy(argument)
            return tidied or re.sub(r"\s+", " ", text) in re.sub(r"\s+", " ", argument)
        case {"text": str(text)}:
            wanted = text
    return _value(argument) == _value(wanted)  # Order 104 is not order 1042.


def _tidy(path: str) -> str:
    return os.path.normpath(os.path.expanduser(path)) + os.sep * path.endswith("/")


def _value(value: object) -> object:
    """Read a number or a flag as a tool's type hints would, so that "500" and 500.0 are equal."""
    with suppress(ValidationError):
        return _VALUE.validate_python(str(value))
    return str(value)


def why_it_cannot_match(pattern: CallPattern, tools: dict[str, list[str]]) -> str:
    arguments = {name: wanted for name, wanted in pattern.items() if name != "tool"}
    if "tool" not in pattern:
        return f"{pattern} needs a `tool`. Use one of {list(tools)}."
    for tool in tools_of(pattern):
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
