"""A middleware that answers every tool call itself, so that no tool runs."""

from collections.abc import Callable

from anthropic.types import ToolResultBlockParam as Result
from anthropic.types import ToolUseBlock

from promptsteps import (
    Agent,
    CallContext,
    ContextBuilder,
    Middleware,
    ToolRegistry,
    Tools,
    tool_result,
)


class Closed(Middleware):
    def on_acting(
        self, ctx: CallContext, call: ToolUseBlock, proceed: Callable[..., Result]
    ) -> Result:
        return tool_result(call, "Closed for the holidays.")


tools, registry = Tools("."), ToolRegistry()
registry.register(tools.read_file)
agent = Agent(registry, ContextBuilder(tools.workspace, registry), [Closed()])
print(agent.ask("What does hours.txt say?"))
