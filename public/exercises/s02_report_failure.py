"""A tool that raises, an unknown tool or a wrong argument ends this agent. Mend `run_tool`:
for any failure, return a tool_result with `is_error` true and the error's message as content.
Check: promptsteps check s02_report_failure. Run: python exercises/s02_report_failure.py "QUESTION"
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from promptsteps import kit

if TYPE_CHECKING:  # The SDK is slow to import, so load it only to ask a model.
    from anthropic import Anthropic
    from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam, ToolUseBlock

SYSTEM = "You are a coding assistant. Answer briefly."

READ_FILE: ToolParam = {
    "name": "read_file",
    "description": "Read a text file in the workspace.",
    "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}},
}


def run_tool(call: ToolUseBlock, tools: dict[str, Callable[..., str]]) -> ToolResultBlockParam:
    # -- solved
    try:
        text, failed = tools[call.name](**call.input), False
    except Exception as error:  # Tell the model, so that it can try another way.
        text, failed = f"{type(error).__name__}: {error}", True
    return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed}
    # -- given
    # text = tools[call.name](**call.input)
    # return {"type": "tool_result", "tool_use_id": call.id, "content": text}
    # -- end


def agent_loop(query: str, tools: dict[str, Callable[..., str]]) -> str:
    client: Anthropic
    client, model = kit.connect()
    messages: list[MessageParam] = [{"role": "user", "content": query}]
    for _ in range(kit.MAX_STEPS):
        response = client.messages.create(
            model=model, max_tokens=4000, system=SYSTEM, tools=[READ_FILE], messages=messages
        )
        if response.stop_reason != "tool_use":
            return kit.final_text(response)
        calls = [block for block in response.content if block.type == "tool_use"]
        messages.append({"role": "assistant", "content": kit.blocks(response)})
        messages.append({"role": "user", "content": [run_tool(call, tools) for call in calls]})
    raise kit.StepLimitError(kit.MAX_STEPS)


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    tools = {"read_file": kit.Tools(args.workspace).read_file}
    kit.run(args, partial(agent_loop, tools=tools), SYSTEM)
