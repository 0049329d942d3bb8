"""The chat template: how a request becomes the text that SmolLM reads.

A request has two texts. One is examples.txt and then the whole request in the same form, and the
model chooses its step there. The other is the whole request alone. A later request of the same
conversation only adds to each text, so llama.cpp doesn't read its start again.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptsteps.support.content import as_blocks, text_of

Json = dict[str, Any]

EXAMPLES = Path(__file__).with_name("examples.txt").read_text("utf-8")
# Every tool's step starts with the same word. The model so decides first whether to act at all,
# and "answer" can't win because the odds of acting were split between several tools.
CALL, ANSWER = "Step: call ", "Step: answer."
SIGNATURE = "local"


def write_text(request: Json, examples: bool) -> str:
    """Return the text that the model continues, with the examples before the request or without."""
    tools = "".join(f"{_describe_tool(tool)}\n" for tool in request.get("tools", []))
    system = (f"Tools:\n{tools}\n" if tools else "") + text_of(request.get("system"))
    # `/no_think` is SmolLM3's own switch for short replies. The examples begin with it too.
    turns = [("system", f"New project. {system}" if examples else f"/no_think\n\n{system}")]
    for message in request["messages"]:
        turns += _turns(message, examples)
    real = "".join(f"<|im_start|>{role}\n{as_text(text)}<|im_end|>\n" for role, text in turns)
    return f"{EXAMPLES if examples else ''}{real}<|im_start|>assistant\n"


def as_text(text: str) -> str:
    """Put a space in each control token, such as `<|im_end|>`, so that it can't end a turn."""
    return re.sub(r"<\|(?=\w+\|>)", "< |", text)


def quotable_lines(request: Json) -> list[str]:
    """List what the model may quote as a rule: each sentence of the system prompt and the notes."""
    blocks = [block for message in request["messages"] for block in as_blocks(message["content"])]
    notes = [block["text"] for block in blocks if block.get("text", "").startswith("<note ")]
    text = as_text("\n".join([text_of(request.get("system")), *notes]))
    lines = re.findall(r"(?m)^(?!#|</?note)[-*+\s]*(?:\d+[.)] )?(.*\w.*?)\s*$", text)
    sentences = [each for line in lines for each in re.split(r"(?<=[.!?]) +(?=[A-Z])", line)]
    return list(dict.fromkeys([*sentences, "none"]))


def follows_a_result(request: Json) -> bool:
    blocks = as_blocks(request["messages"][-1]["content"])
    return any(block["type"] == "tool_result" for block in blocks)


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


def _turns(message: Json, examples: bool) -> Iterator[tuple[str, str]]:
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
        if examples:
            yield "assistant", f"{openings.pop() if openings else step}\n{body}"
        else:  # An earlier thought may hold a word from the examples, so it is left out.
            yield "assistant", body if step == ANSWER else f"{step}\n{body}"


def _user_text(block: Json) -> str:
    if block["type"] == "tool_result":
        outcome = "failed" if block.get("is_error") else "returned"
        return f"It {outcome}:\n{text_of(block.get('content'))}"
    if block["type"] != "text":
        raise ValueError(f"It reads only text, and this has a block of type {block['type']}.")
    return str(block["text"])
