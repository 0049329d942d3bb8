"""An agent is a loop around one API call, and its system prompt is a string.

python agents/s01_agent_loop.py "What does hours.txt say?"
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

# kit holds what no lesson teaches: connecting, options, printing and files.
from promptsteps import kit

if TYPE_CHECKING:  # The SDK is slow to import, so load it only to ask a model.
    from anthropic import Anthropic
    from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam, ToolUseBlock

SYSTEM = "You are a coding assistant. Answer briefly."

READ_FILE: ToolParam = {
    "name": "read_file",
    "description": "Read a text file in the workspace.",
    "input_schema": {
        "type": "object",
        "properties": {"path": {"type": "string"}, "offset": {"type": "integer"}},
        "required": ["path"],
    },
}


def agent_loop(query: str, tools: kit.Tools) -> str:
    client: Anthropic
    client, model = kit.connect()
    messages: list[MessageParam] = [{"role": "user", "content": query}]
    for _ in range(kit.MAX_STEPS):
        response = client.messages.create(
            model=model,
            max_tokens=kit.MAX_TOKENS,
            system=SYSTEM,
            tools=[READ_FILE],
            messages=messages,
        )
        if response.stop_reason != "tool_use":
            return kit.final_text(response)
        kit.show_remarks(response)
        calls = [block for block in response.content if block.type == "tool_use"]
        messages.append({"role": "assistant", "content": kit.blocks(response)})
        messages.append({"role": "user", "content": [run_tool(call, tools) for call in calls]})
    raise kit.StepLimitError(kit.MAX_STEPS)


@kit.shown
def run_tool(call: ToolUseBlock, tools: kit.Tools) -> ToolResultBlockParam:
    try:
        path, offset = call.input.get("path"), int(str(call.input.get("offset") or 0))
        if call.name != "read_file" or not isinstance(path, str):
            raise ValueError("The only tool is read_file, and its path must be a string.")
        text, failed = tools.read_file(path, offset), False
    except Exception as error:  # Tell the model, so that it can try another way.
        text, failed = f"{type(error).__name__}: {error}", True
    return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed}


def main() -> None:
    args = kit.parse_args(__doc__)
    tools = kit.Tools(args.workspace)
    kit.run(args, partial(agent_loop, tools=tools), SYSTEM)


if __name__ == "__main__":
    main()
