"""The chat template: how a request becomes the one text that SmolLM reads.

The text is the examples of examples.txt, then the whole request in the same form. The model
continues it with one line of thought, and then its step: a tool call or the answer. A later request
of the same conversation only adds to the text, so llama.cpp reads nothing twice.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from promptsteps.support.content import as_blocks, text_of

Json = dict[str, Any]

EXAMPLES = Path(__file__).with_name("examples.txt").read_text("utf-8")
# Every tool's step starts with the same word. The model so decides first whether to act at all,
# and "answer" can't win because the odds of acting were split between several tools.
CALL, ANSWER = "call ", "answer."
SIGNATURE = "local"


# The line of thought, as grammars of llama.cpp. After a question it restates the request, and may
# quote a rule. It can't quote one for "how to", since the model tends to run what it has quoted.
_AFTER_A_QUESTION = r"""
root ::= "The user " (how | order | other) "\n"
how ::= "asks how to " words ". No tool."
order ::= ("says" | "asks") " to " words "." rule?
other ::= ([^a] | "a" [^s] | "asks " ([^h] | "how " [^t])) words ". File: " file
file ::= "none." " No tool."? | words "." rule?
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


def step_grammar(tools: Iterable[str]) -> str:
    """Before an answer, the model quotes its rule for answers and names a language."""
    calls = "".join(json.dumps(f" {CALL}{name}") + " | " for name in tools)
    answer = rf'" {ANSWER} My rule for answers: \"" [^\n]+ " In " [A-Za-z]+ "."'
    return rf'root ::= "Step:" ({calls}{answer}) "\n"'


def thought_grammar(request: Json) -> str:
    kinds = [block["type"] for block in as_blocks(request["messages"][-1]["content"])]
    return _AFTER_A_RESULT if "tool_result" in kinds else _AFTER_A_QUESTION


def has_repeated_a_call(request: Json) -> bool:
    """Say whether the last two steps were the same call. Left alone, the model would go on."""
    replies = [as_blocks(message["content"]) for message in request["messages"][-4::2]]
    calls = [(b["name"], b["input"]) for reply in replies for b in reply if b["type"] == "tool_use"]
    return len(replies) == len(calls) == 2 and calls[0] == calls[1]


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
    steps = [(ANSWER, text)] if (text := text_of(blocks)) else []
    for block in blocks:
        if block["type"] == "tool_use":
            steps.append((CALL + block["name"], json.dumps(block["input"], ensure_ascii=False)))
    # A reply of ours keeps its thought and its step's line, as written, in a thinking block.
    openings = [block["thinking"] for block in blocks if block.get("signature") == SIGNATURE]
    for step, body in steps:
        opening = openings.pop() if openings else f"Step: {step}"
        yield "assistant", f"{opening}\n{body}"


def _user_text(block: Json) -> str:
    if block["type"] == "tool_result":
        outcome = "failed" if block.get("is_error") else "returned"
        return f"It {outcome}:\n{text_of(block.get('content'))}"
    if block["type"] != "text":
        raise ValueError(f"It reads only text, and this has a block of type {block['type']}.")
    return str(block["text"])
