"""Choosing the model's next step: a tool call, or the answer.

Shown tools and rules together, SmolLM2 calls tools for everything. So this choice is a question of
its own, which holds the tools, some examples and the latest question, but no system prompt.
"""

import json
import re
from typing import Any, Protocol

from promptsteps.local.template import Call, Exchange, Turn, describe, turn

Tool = dict[str, Any]

# How likely the model must find a tool. It would rather guess what a file holds than read it, so
# the bar is low while the question names a file that no call has used.
USUAL_BAR, UNUSED_FILE_BAR = 0.6, 0.2
GLIMPSE_CHARS = 300  # The choice sees this much of a result, since reading is the slow part.
FILE_NAME = re.compile(r"[\w~./\\-]*(?:\.[A-Za-z]\w*|\b[A-Z]\w+file\b|README|LICENSE)", re.ASCII)
EXAMPLES = [
    Exchange("Write a SQL query that counts rows."),
    Exchange(
        "Which port is set in src/conf.py?",
        calls=[Call("read_file", {"path": "src/conf.py"}, "PORT = 81")],
    ),
    Exchange("What is Node.js?"),
    Exchange(
        "Copy todo.md to old.md",
        calls=[
            Call("read_file", {"path": "todo.md"}, "Buy milk."),
            Call("write_file", {"path": "old.md", "content": "Buy milk."}, "Saved."),
        ],
    ),
    Exchange("How do I run the linter?"),
    Exchange(
        "What is in x.ini and y.ini?",
        calls=[
            Call("read_file", {"path": "x.ini"}, "n=1"),
            Call("read_file", {"path": "y.ini"}, "n=2"),
        ],
    ),
    Exchange(
        "Put the word tulip in z.txt",
        calls=[Call("write_file", {"path": "z.txt", "content": "tulip"}, "Saved.")],
    ),
]


class Model(Protocol):
    def next_tokens(self, text: str) -> dict[str, float]:
        """Return the tokens most likely to follow `text`, with their probabilities."""

    def complete(self, text: str, form: dict[str, Any]) -> str:
        """Return what follows `text`, held to llama.cpp's `grammar` or `json_schema`."""


def next_call(tools: list[Tool], exchange: Exchange, model: Model) -> Call | None:
    """Ask the model which tool to call next, and with what. None means that it should answer."""
    schemas = {tool["name"]: schema for tool in tools if (schema := _schema(tool, exchange))}
    if not schemas:
        return None
    text = _text(tools, exchange, GLIMPSE_CHARS)
    likely = model.next_tokens(text)
    odds = {
        name: sum(
            p for token, p in likely.items() if token.strip() and f" {name}".startswith(token)
        )
        for name in schemas
    }
    used = " ".join(map(describe, exchange.calls))
    unused_file = any(path not in used for path in FILE_NAME.findall(exchange.question))
    if (best := max(odds.values())) < (UNUSED_FILE_BAR if unused_file else USUAL_BAR):
        return None
    name, *rivals = (name for name in odds if odds[name] == best)
    if rivals:  # Their names start with the same token.
        choices = " | ".join(json.dumps(f" {each}") for each in [name, *rivals])
        name = model.complete(text, {"grammar": f"root ::= {choices}"}).strip()
    text = f"{_text(tools, exchange, None)} {name}"
    arguments = model.complete(text, {"json_schema": schemas[name]})
    call = Call(name, json.loads(arguments))
    # A model that makes the same call again is going round in a circle.
    return None if describe(call) in map(describe, exchange.calls) else call


def _schema(tool: Tool, exchange: Exchange) -> dict[str, Any] | None:
    """Return the schema that a call must fit, or None if the tool has no file to work on.

    The model makes up paths, so a `path` must be a file that the question names. It may also read
    one that a result names. No tool gets the same file twice.
    """
    schema: dict[str, Any] = {"type": "object", **tool["input_schema"]}
    if "path" not in schema.get("required", []):
        return schema
    results = [call.result for call in exchange.calls if not call.failed]
    text = " ".join([exchange.question, *(results if tool["name"] == "read_file" else [])])
    used = [call.input.get("path") for call in exchange.calls if call.name == tool["name"]]
    paths = [path for path in dict.fromkeys(FILE_NAME.findall(text)) if path not in used]
    properties = schema["properties"] | {"path": {"enum": paths}}
    return schema | {"properties": properties} if paths else None


def _text(tools: list[Tool], exchange: Exchange, result_chars: int | None) -> str:
    """Write the tools, the examples and the question, up to where the model names a step."""
    menu = ["Choose the next step for each request. The steps:"]
    for tool in tools:
        arguments = ", ".join(tool["input_schema"].get("required", []))
        menu.append(f"{tool['name']}({arguments}): {tool.get('description', '')}")
    menu.append("answer: Explain, advise or write text, when no other step is needed.")
    names = {tool["name"] for tool in tools}
    turns = [turn("system", "\n".join(menu))]
    for example in EXAMPLES:
        if all(call.name in names for call in example.calls):
            turns += [*_turns(example, None), turn("assistant", "Step: answer")]
    turns += _turns(exchange, result_chars)
    text = "".join(f"<|im_start|>{each['role']}\n{each['content']}<|im_end|>\n" for each in turns)
    return f"{text}<|im_start|>assistant\nStep:"


def _turns(exchange: Exchange, result_chars: int | None) -> list[Turn]:
    turns = [turn("user", exchange.question)]
    for call in exchange.calls:
        turns.append(turn("assistant", f"Step: {describe(call)}"))
        turns.append(turn("user", f"It {call.outcome[:result_chars]}"))
    return turns
