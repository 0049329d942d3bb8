"""A registry turns plain functions into tools, so the loop never changes for a new one.

python agents/s02_tools.py "What does hours.txt say?"
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

# kit holds what no lesson teaches: connecting, options, printing and files.
from promptsteps import kit

from pydantic import TypeAdapter, validate_call

if TYPE_CHECKING:  # The SDK is slow to import, so load it only to ask a model.
    from anthropic import Anthropic
    from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam, ToolUseBlock

SYSTEM = "You are a coding assistant. Answer briefly."


class ToolRegistry:
    def __init__(self) -> None:
        self.tools: dict[str, Any] = {}

    def register(self, tool: Callable[..., object]) -> None:
        kit.require_plain_function(tool)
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

    @kit.shown
    def run(self, call: ToolUseBlock) -> ToolResultBlockParam:
        try:
            if call.name not in self.tools:
                raise ValueError(f"Unknown tool {call.name}. Use one of {list(self.tools)}.")
            # A model can send anything, so check it against the type hints.
            tool = validate_call(self.tools[call.name])
            text, failed = kit.clip(tool(**call.input)), False
        except Exception as error:  # Tell the model, so that it can try another way.
            text, failed = kit.clip(f"{type(error).__name__}: {error}"), True
        return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed}


def agent_loop(query: str, registry: ToolRegistry) -> str:
    client: Anthropic
    client, model = kit.connect()
    messages: list[MessageParam] = [{"role": "user", "content": query}]
    for _ in range(kit.MAX_STEPS):
        response = client.messages.create(
            model=model,
            max_tokens=kit.MAX_TOKENS,
            system=SYSTEM,
            tools=registry.schemas(),
            messages=messages,
        )
        if response.stop_reason != "tool_use":
            return kit.final_text(response)
        kit.show_remarks(response)
        calls = [block for block in response.content if block.type == "tool_use"]
        messages.append({"role": "assistant", "content": kit.blocks(response)})
        messages.append({"role": "user", "content": [registry.run(call) for call in calls]})
    raise kit.StepLimitError(kit.MAX_STEPS)


def main() -> None:
    args = kit.parse_args(__doc__, "--yes")
    tools = kit.Tools(args.workspace)
    registry = ToolRegistry()
    registry.register(tools.read_file)
    registry.register(kit.ask_first(tools.write_file, args.yes))
    registry.register(kit.ask_first(tools.edit_file, args.yes))
    registry.register(kit.ask_first(tools.shell, args.yes))
    kit.run(args, partial(agent_loop, registry=registry), SYSTEM)


if __name__ == "__main__":
    main()
