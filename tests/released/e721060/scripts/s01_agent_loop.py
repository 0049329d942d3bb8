"""An agent is a loop around one API call, and its system prompt is a string.

python agents/s01_agent_loop.py "What does requirements.txt say?"
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from promptsteps import terminal
from promptsteps.errors import StepLimitError
from promptsteps.model import MAX_STEPS, MAX_TOKENS, blocks, connect, final_text
from promptsteps.tools import Tools

if TYPE_CHECKING:  # The SDK is slow to import, and --show-prompt doesn't need it.
    from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam, ToolUseBlock

SYSTEM = "You are a coding assistant. Answer briefly."

READ_FILE: ToolParam = {
    "name": "read_file",
    "description": "Read a text file in the workspace.",
    "input_schema": {
        "type": "object",
        "properties": {"path": {"type": "string"}},
        "required": ["path"],
    },
}


def run_tool(call: ToolUseBlock, tools: Tools) -> ToolResultBlockParam:
    terminal.show_call(call)
    try:
        path = call.input.get("path")
        if call.name != "read_file" or not isinstance(path, str):
            raise ValueError("The only tool is read_file, and its path must be a string.")
        text, failed = tools.read_file(path), False
    except Exception as error:  # The model reads what went wrong, and can try another way.
        text, failed = f"{type(error).__name__}: {error}", True
    return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed}


def agent_loop(query: str, tools: Tools) -> str:
    client, model = connect()
    messages: list[MessageParam] = [{"role": "user", "content": query}]
    for _ in range(MAX_STEPS):
        response = client.messages.create(
            model=model,
            max_tokens=MAX_TOKENS,
            system=SYSTEM,
            tools=[READ_FILE],
            messages=messages,
        )
        if response.stop_reason != "tool_use":
            return final_text(response)
        calls = [block for block in response.content if block.type == "tool_use"]
        messages.append({"role": "assistant", "content": blocks(response)})
        messages.append({"role": "user", "content": [run_tool(call, tools) for call in calls]})
    raise StepLimitError(MAX_STEPS)


def main() -> None:
    args = terminal.parse_args(__doc__)
    tools = Tools(args.workspace)
    terminal.run(args, lambda query: agent_loop(query, tools), lambda: SYSTEM)


if __name__ == "__main__":
    main()
