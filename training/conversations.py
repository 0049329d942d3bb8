"""Reading the training conversations, and writing them as the text that the model reads."""

import json
import random
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment

from promptsteps import ToolRegistry, Tools
from promptsteps.local.adapter import TEMPLATE

Json = dict[str, Any]

FILES = sorted(Path(__file__).with_name("data").glob("*.txt"))
_BLOCK = re.compile(r"(?m)^@(project|tool|system|chat|u|call|ok|err|a)\b ?")
_ARGUMENT = re.compile(r"(\[)?(\w+)(?:: (.+?))?(?(1)\])")

_jinja = Environment()
# Jinja's own filter sorts the keys and escapes HTML, and llama.cpp's does neither.
_jinja.filters["tojson"] = partial(json.dumps, ensure_ascii=False)
_template = _jinja.from_string(TEMPLATE.read_text("utf-8"))


@dataclass
class Project:
    """One system prompt and its chats, in the form that llama.cpp gives to a template."""

    system: str = ""
    tools: list[Json] = field(default_factory=list)
    chats: list[list[Json]] = field(default_factory=list)

    def text(self, messages: list[Json], open_a_reply: bool = False) -> str:
        return _template.render(
            messages=[{"role": "system", "content": self.system}, *messages],
            tools=[{"function": tool} for tool in self.tools],
            add_generation_prompt=open_a_reply,
        )

    def pieces(self, chat: list[Json]) -> Iterator[tuple[str, bool]]:
        """Yield a chat's text after the system prompt, and whether the model wrote each piece."""
        done = self.text([])
        for number, message in enumerate(chat):
            if message["role"] == "assistant":
                read = self.text(chat[:number], open_a_reply=True)
                yield read.removeprefix(done), False
                done = self.text(chat[: number + 1]).removesuffix("\n")
                yield done.removeprefix(read), True


def read_projects(path: Path) -> list[Project]:
    projects: list[Project] = []
    parts = [part.strip() for part in _BLOCK.split(path.read_text("utf-8"))]
    for kind, text in zip(parts[1::2], parts[2::2], strict=True):
        if kind == "project":
            projects.append(Project())
        project = projects[-1]
        if kind == "project" and text.startswith("coding"):
            project.system = _lesson_prompt(text.removeprefix("coding").strip())
            project.tools = _file_tools()
        elif kind == "tool":
            project.tools += _file_tools() if text == "files" else [_tool(text)]
        elif kind == "system":
            project.system = text
        elif kind == "chat":
            project.chats.append([])
        elif kind == "call":
            name, _, arguments = text.partition(" ")
            call = {"function": {"name": name, "arguments": json.loads(arguments)}}
            project.chats[-1].append({"role": "assistant", "tool_calls": [call]})
        elif kind != "project":
            role = {"u": "user", "a": "assistant", "ok": "tool", "err": "tool"}[kind]
            project.chats[-1].append({"role": role, "content": text})
    return projects


def _lesson_prompt(rules: str) -> str:
    """Put `rules` in a prompt like s03's. The rest varies, so that no habit depends on it."""
    dice = random.Random(rules)
    now = time.strftime("%A %Y-%m-%d %H:%M", time.gmtime(dice.uniform(1.75e9, 1.9e9)))
    system, home = dice.choice([("Linux x86_64", "/home/kim"), ("Darwin arm64", "/Users/lee")])
    folder = f"{home}/{dice.choice(['app', 'code', 'dev'])}"
    runtime = (
        f"## Runtime Context\n\nCurrent time: {now} (UTC+0{dice.randrange(9)}00)\n"
        f"Operating system: {system}\nWorkspace folder: {folder}"
    )
    heading = dice.choice(["Workspace Memory", "Workspace Memory", "Instructions from AGENTS.md"])
    parts = [
        "You are a coding assistant. Answer briefly.",
        dice.choice([runtime, ""]),
        rules and f"## {heading}\n\n{rules}",
        "Tools you can call: read_file, write_file, edit_file, shell.",
    ]
    return "\n\n---\n\n".join(filter(None, parts))


def _file_tools() -> list[Json]:
    tools, registry = Tools("."), ToolRegistry()
    for tool in (tools.read_file, tools.write_file, tools.edit_file, tools.shell):
        registry.register(tool)
    schemas: list[Any] = registry.schemas()
    return [schema | {"parameters": schema["input_schema"]} for schema in schemas]


def _tool(text: str) -> Json:
    signature, *lines = text.splitlines()
    head, description = signature.split("): ", 1)
    name, arguments = head.split("(", 1)
    properties, required = {}, []
    for argument in filter(None, arguments.split(", ")):
        if not (match := _ARGUMENT.fullmatch(argument)):
            raise ValueError(f"Cannot read the argument {argument} of {name}.")
        properties[match[2]] = _schema(match[3] or "string")
        required += [] if match[1] else [match[2]]
    for argument, words in (line.strip().split(": ", 1) for line in lines):
        properties[argument]["description"] = words
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": description, "parameters": schema}


def _schema(kind: str) -> Json:
    if kind.startswith('"'):
        return {"type": "string", "enum": [json.loads(each) for each in kind.split(" | ")]}
    if kind.endswith("[]"):
        return {"type": "array", "items": _schema(kind.removesuffix("[]"))}
    return {"type": kind}
