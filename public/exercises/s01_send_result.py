"""The model asks for files, and this loop never tells it what they hold.
Read each file that `calls` names, with `tools.read_file(path)`, and send the results back.
Check: promptsteps check s01_send_result. Run: python exercises/s01_send_result.py "QUESTION"
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from promptsteps import kit

if TYPE_CHECKING:  # The SDK is slow to import, so load it only to ask a model.
    from anthropic import Anthropic
    from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam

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
        # Each call has an `id`, a `name`, and an `input` such as {"path": "hours.txt"}.
        calls = [block for block in response.content if block.type == "tool_use"]
        messages.append({"role": "assistant", "content": kit.blocks(response)})
        # -- solved
        results: list[ToolResultBlockParam] = []
        for call in calls:
            text = tools.read_file(str(call.input["path"]))
            results.append({"type": "tool_result", "tool_use_id": call.id, "content": text})
        messages.append({"role": "user", "content": results})
        # -- given
        # raise NotImplementedError  # Your code goes here.
        # -- end
    raise kit.StepLimitError(kit.MAX_STEPS)


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    kit.run(args, partial(agent_loop, tools=kit.Tools(args.workspace)), SYSTEM)
