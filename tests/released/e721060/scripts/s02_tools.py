"""A registry turns plain functions into tools, so the loop never changes for a new one.

python agents/s02_tools.py "What does requirements.txt say?"
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, validate_call

from promptsteps import terminal
from promptsteps.errors import StepLimitError
from promptsteps.model import MAX_STEPS, MAX_TOKENS, blocks, connect, final_text
from promptsteps.tools import Tools, clip

if TYPE_CHECKING:  # The SDK is slow to import, and --show-prompt doesn't need it.
    from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam, ToolUseBlock

SYSTEM = "You are a coding assistant. Answer briefly."


class ToolRegistry:
    def __init__(self) -> None:
        self.tools: dict[str, Any] = {}

    def register(self, tool: Callable[..., str]) -> None:
        self.tools[tool.__name__] = tool

    def schemas(self) -> list[ToolParam]:
        return [
            {
                "name": name,
                "description": inspect.getdoc(tool) or name,
                "input_schema": TypeAdapter(tool).json_schema(),
            }
            for name, tool in self.tools.items()
        ]

    def run(self, call: ToolUseBlock) -> ToolResultBlockParam:
        terminal.show_call(call)
        try:
            if call.name not in self.tools:
                raise ValueError(f"Unknown tool {call.name}. Use one of {list(self.tools)}.")
            tool = validate_call(self.tools[call.name])  # Checks arguments against type hints.
            text, failed = clip(tool(**call.input)), False
        except Exception as error:  # The model reads what went wrong, and can try another way.
            text, failed = clip(f"{type(error).__name__}: {error}"), True
        return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed}


def agent_loop(query: str, registry: ToolRegistry) -> str:
    client, model = connect()
    messages: list[MessageParam] = [{"role": "user", "content": query}]
    for _ in range(MAX_STEPS):
        response = client.messages.create(
            model=model,
            max_tokens=MAX_TOKENS,
            system=SYSTEM,
            tools=registry.schemas(),
            messages=messages,
        )
        if response.stop_reason != "tool_use":
            return final_text(response)
        calls = [block for block in response.content if block.type == "tool_use"]
        messages.append({"role": "assistant", "content": blocks(response)})
        messages.append({"role": "user", "content": [registry.run(call) for call in calls]})
    raise StepLimitError(MAX_STEPS)


def main() -> None:
    args = terminal.parse_args(__doc__, "--yes")
    tools = Tools(args.workspace)
    registry = ToolRegistry()
    registry.register(tools.read_file)
    registry.register(terminal.ask_first(tools.write_file, args.yes))
    registry.register(terminal.ask_first(tools.shell, args.yes))
    terminal.run(args, lambda query: agent_loop(query, registry), lambda: SYSTEM)


if __name__ == "__main__":
    main()
