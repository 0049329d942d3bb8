"""The system prompt is built for each question, from what is true here and now.

python agents/s03_system_prompt.py "What is the release branch called?"
"""

from __future__ import annotations

import inspect
import platform
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

# kit holds what no lesson teaches: connecting, options, printing and files.
from promptsteps import kit

from pydantic import TypeAdapter, validate_call

if TYPE_CHECKING:  # The SDK is slow to import, so load it only to ask a model.
    from anthropic import Anthropic
    from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam, ToolUseBlock

IDENTITY = "You are a coding assistant. Answer briefly."


class ContextBuilder:
    def __init__(self, workspace: Path, registry: ToolRegistry) -> None:
        self.workspace = workspace.resolve()
        self.registry = registry

    def build_system_prompt(self) -> str:
        sections = [
            IDENTITY,
            self._runtime_context(),
            self._load_workspace_memory(),
            self._tool_hint(),
        ]
        return "\n\n---\n\n".join(section for section in sections if section)

    def _runtime_context(self) -> str:
        now = datetime.now().astimezone()
        return (
            "## Runtime Context\n\n"
            f"Current time: {now:%A %Y-%m-%d %H:%M (UTC%z)}\n"
            f"Operating system: {platform.system()} {platform.machine()}\n"
            f"Workspace folder: {self.workspace}"
        )

    def _load_workspace_memory(self) -> str:
        # Read the file each time, so that an edit applies to the next question.
        names = ["AGENTS.md", "CLAUDE.md"]
        for name in names:
            if text := kit.read_if_present(self.workspace / name):
                kit.report_loaded(name, names, self.workspace)
                return f"## Workspace Memory\n\n{text}"
        kit.report_loaded(None, names, self.workspace)
        return ""

    def _tool_hint(self) -> str:
        names = ", ".join(self.registry.tools)
        return f"Tools you can call: {names}." if names else ""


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


def agent_loop(query: str, registry: ToolRegistry, context: ContextBuilder) -> str:
    # Build it once, so that every call for this question gets the same prompt.
    system = context.build_system_prompt()
    client: Anthropic
    client, model = kit.connect()
    messages: list[MessageParam] = [{"role": "user", "content": query}]
    for _ in range(kit.MAX_STEPS):
        response = client.messages.create(
            model=model,
            max_tokens=kit.MAX_TOKENS,
            system=system,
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
    context = ContextBuilder(args.workspace, registry)
    answer = partial(agent_loop, registry=registry, context=context)
    kit.run(args, answer, context.build_system_prompt)


if __name__ == "__main__":
    main()
