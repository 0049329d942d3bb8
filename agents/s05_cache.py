"""A conversation only grows, so the clock leaves the system prompt and the cache holds.

python agents/s05_cache.py
"""

from __future__ import annotations

import inspect
import platform
import re
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any

# kit holds what no lesson teaches: connecting, options, printing and files.
from promptsteps import kit
from promptsteps.builders import ContextBuilder, Request
from promptsteps.conversation import Conversation
from promptsteps.prompt_table import explain
from promptsteps.support.experience import recall

from pydantic import TypeAdapter, validate_call

if TYPE_CHECKING:  # The SDK is slow to import, so load it only to ask a model.
    from anthropic import Anthropic
    from anthropic.types import ToolParam, ToolResultBlockParam, ToolUseBlock

IDENTITY = "You are a coding assistant. Answer briefly."


def add_builders(context: ContextBuilder) -> None:
    @context.builder(priority=10)
    def identity(request: Request) -> str:
        return IDENTITY

    @context.builder(priority=20, source="this machine")
    def runtime_context(request: Request) -> str:
        return (
            "## Runtime Context\n\n"
            f"Operating system: {platform.system()} {platform.machine()}\n"
            f"Workspace folder: {context.workspace}"
        )

    @context.builder(priority=25, source="this machine", stable=False)
    def clock(request: Request) -> str:
        return f"Current time: {datetime.now().astimezone():%A %Y-%m-%d %H:%M (UTC%z)}"

    @context.builder(priority=30, source="AGENTS.md or CLAUDE.md", required=True)
    def workspace_memory(request: Request) -> str:
        # Read the file each time, so that an edit applies to the next question.
        names = ["AGENTS.md", "CLAUDE.md"]
        for name in names:
            if text := kit.read_if_present(context.workspace / name):
                kit.report_loaded(name, names, context.workspace)
                return f"## Workspace Memory\n\n{text}"
        kit.report_loaded(None, names, context.workspace)
        return ""

    @context.builder(priority=40, source="the registry")
    def tool_hint(request: Request) -> str:
        names = ", ".join(request.tools)
        return f"Tools you can call: {names}." if names else ""

    @context.builder(priority=50)
    def intent(request: Request) -> None:
        broken = re.search(r"\b(bug|error|fail|crash)|报错|失败", request.question, re.IGNORECASE)
        request.state["intent"] = "debug" if broken else "other"

    @context.builder(
        priority=60, match=lambda request: request.state["intent"] == "debug", stable=False
    )
    def debug_hint(request: Request) -> str:
        return "Something is broken. Name the likely cause before you suggest a fix."

    @context.builder(priority=70, source="EXPERIENCE.md", stable=False)
    def experience(request: Request) -> str:
        bullets = "\n".join(recall(context.workspace, request.question))
        return f"## Past Experience\n\n{bullets}" if bullets else ""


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


def agent_loop(
    query: str, registry: ToolRegistry, context: ContextBuilder, chat: Conversation
) -> str:
    messages = chat.messages
    messages.append({"role": "user", "content": query})
    for _ in range(kit.MAX_STEPS):
        # Changes go in the newest message, so that all before it stays cached.
        chat.update(context.build(Request(query, messages)), registry.schemas())
        client: Anthropic
        client, model = kit.connect()
        response = client.messages.create(
            model=model,
            max_tokens=kit.MAX_TOKENS,
            system=chat.system,
            tools=chat.tools,
            messages=messages,
            cache_control={"type": "ephemeral"},
        )
        chat.add_reply(response)
        if response.stop_reason != "tool_use":
            return kit.final_text(response)
        kit.show_remarks(response)
        calls = [block for block in response.content if block.type == "tool_use"]
        messages.append({"role": "user", "content": [registry.run(call) for call in calls]})
    raise kit.StepLimitError(kit.MAX_STEPS)


def main() -> None:
    args = kit.parse_args(__doc__, "--yes", "--explain")
    tools = kit.Tools(args.workspace)
    registry = ToolRegistry()
    registry.register(tools.read_file)
    registry.register(kit.ask_first(tools.write_file, args.yes))
    registry.register(kit.ask_first(tools.edit_file, args.yes))
    registry.register(kit.ask_first(tools.shell, args.yes))
    context = ContextBuilder(args.workspace, registry)
    add_builders(context)
    request = Request(args.question or "")
    if args.explain:
        explain(context.build, request, args.exact)

    def system_prompt() -> str:
        return context.build(request).system

    chat = Conversation()

    def answer(query: str) -> str:
        with chat.turn():
            return agent_loop(query, registry, context, chat)

    kit.run(args, answer, system_prompt, chat.restart)


if __name__ == "__main__":
    main()
