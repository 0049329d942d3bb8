"""Plain functions as tools."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, validate_call

from promptsteps.tools.results import clip, shown

if TYPE_CHECKING:
    from anthropic.types import ToolParam, ToolResultBlockParam, ToolUseBlock


@dataclass
class ToolRegistry:
    tools: dict[str, Any] = field(default_factory=dict)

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

    @shown
    def run(self, call: ToolUseBlock) -> ToolResultBlockParam:
        try:
            if call.name not in self.tools:
                raise ValueError(f"Unknown tool {call.name}. Use one of {list(self.tools)}.")
            tool = validate_call(self.tools[call.name])  # Checks arguments against type hints.
            return tool_result(call, tool(**call.input))
        except Exception as error:  # The model reads what went wrong, and can try another way.
            return tool_result(call, f"{type(error).__name__}: {error}", failed=True)


def tool_result(call: ToolUseBlock, text: str, failed: bool = False) -> ToolResultBlockParam:
    """Answer a call. Middleware uses this to answer one without running it."""
    content = clip(str(text)) or "(no output)"
    return {"type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": failed}
