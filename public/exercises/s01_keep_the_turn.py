"""This loop loses the assistant's turn, so the API rejects the request that follows a tool call.
Mend it: each request holds the whole conversation so far, with every reply just as it came.
Check: promptsteps check s01_keep_the_turn. Run: python exercises/s01_keep_the_turn.py "QUESTION"
"""

from __future__ import annotations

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


def agent_loop(query: str, tools: kit.Tools) -> str:
    client: Anthropic
    client, model = kit.connect()
    messages: list[MessageParam] = [{"role": "user", "content": query}]
    for _ in range(kit.MAX_STEPS):
        response = client.messages.create(
            model=model, max_tokens=4000, system=SYSTEM, tools=[READ_FILE], messages=messages
        )
        if response.stop_reason != "tool_use":
            return kit.final_text(response)
        # `kit.blocks(response)` lists all that a reply holds: thinking, text and tool calls.
        # -- solved
        calls = [block for block in response.content if block.type == "tool_use"]
        messages.append({"role": "assistant", "content": kit.blocks(response)})
        messages.append({"role": "user", "content": [run_tool(call, tools) for call in calls]})
        # -- given
        # calls = [block for block in response.content if block.type == "tool_use"]
        # results = [run_tool(call, tools) for call in calls]
        # messages = [messages[0], {"role": "user", "content": results}]
        # -- end
    raise kit.StepLimitError(kit.MAX_STEPS)


def run_tool(call: ToolUseBlock, tools: kit.Tools) -> ToolResultBlockParam:
    text = tools.read_file(str(call.input["path"]))
    return {"type": "tool_result", "tool_use_id": call.id, "content": text}


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    kit.run(args, partial(agent_loop, tools=kit.Tools(args.workspace)), SYSTEM)
