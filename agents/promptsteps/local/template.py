"""The chat template: how a request becomes the one text that SmolLM reads.

The text is the examples of examples.txt, then the whole request in the same form. The model
continues it with one line of thought, and then its step: a tool call or the answer. A later request
of the same conversation only adds to the text, so llama.cpp reads nothing twice.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptsteps.blocks import as_blocks, text_of

Json = dict[str, Any]

EXAMPLES = Path(__file__).with_name("examples.txt").read_text("utf-8")
# Every tool's step starts with the same word. The model so decides first whether to act at all,
# and "answer" can't win because the odds of acting were split between several tools.
CALL, ANSWER = "call ", "answer."


# The line of thought, as grammars of llama.cpp. After a question it restates the request, and may
# quote a rule. It can't quote one for "how to", since the model tends to run what it has quoted.
_AFTER_A_QUESTION = r"""
root ::= "The user " (how | order | other) "\n"
how ::= "asks how to " words ". No tool."
order ::= ("says" | "asks") " to " words "." rule?
other ::= words ". File: " ("none." " No tool."? | words "." rule?)
rule ::= " Rule: " [^\n]+
words ::= ([^.\n] | "." [^ \n])+
"""
_AFTER_A_RESULT = r'root ::= "Still to do: " [^\n]+ "\n"'


def write_text(request: Json) -> str:
    tools = list(map(_describe_tool, request.get("tools", []))) or ["none"]
    system = "\n".join(["New project. Tools:", *tools, "", text_of(request.get("system"))])
    turns = [("system", system.rstrip())]
    for message in request["messages"]:
        turns += _turns(message)
    # A control token in a file or a question gets a space, so that it can't end its turn.
    real = "".join(
        f"<|im_start|>{role}\n{text.replace('<|', '< |')}<|im_end|>\n" for role, text in turns
    )
    return f"{EXAMPLES}{real}<|im_start|>assistant\n"


def thought_grammar(request: Json) -> str:
    kinds = [block["type"] for block in as_blocks(request["messages"][-1]["content"])]
    return _AFTER_A_RESULT if "tool_result" in kinds else _AFTER_A_QUESTION


def _describe_tool(tool: Json) -> str:
    schema = tool["input_schema"]
    arguments = schema.get("properties", {})
    names = [name if name in schema.get("required", []) else f"[{name}]" for name in arguments]
    lines = [f"{tool['name']}({', '.join(names)}): {tool.get('description', '')}"]
    lines += [f"  {n}: {a['description']}" for n, a in arguments.items() if "description" in a]
    return "\n".join(lines)


def _turns(message: Json) -> Iterator[tuple[str, str]]:
    blocks = as_blocks(message["content"])
    if message["role"] != "assistant":
        yield "user", "\n".join(map(_user_text, blocks))
        return
    steps = [f"Step: {ANSWER}\n{text}"] if (text := text_of(blocks)) else []
    for block in blocks:
        if block["type"] == "tool_use":
            arguments = json.dumps(block["input"], ensure_ascii=False)
            steps.append(f"Step: {CALL}{block['name']}\n{arguments}")
    thought = "".join(f"{block['thinking']}\n" for block in blocks if block["type"] == "thinking")
    for number, step in enumerate(steps):
        yield "assistant", step if number else thought + step


def _user_text(block: Json) -> str:
    if block["type"] == "tool_result":
        outcome = "failed" if block.get("is_error") else "returned"
        return f"It {outcome}:\n{text_of(block.get('content'))}"
    if block["type"] != "text":
        raise ValueError(f"It reads only text, and this has a block of type {block['type']}.")
    return str(block["text"])
