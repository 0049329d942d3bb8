"""Write the hook that keeps `self.tool` for users whose role is "owner". Other calls run as usual.
For anyone else that tool must not run, and the model gets a failed result that says "owner".
Check: promptsteps check s06_write_a_hook. Run: python exercises/s06_write_a_hook.py "QUESTION"
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from promptsteps import (
    Agent,
    CallContext,
    ContextBuilder,
    Conversation,
    Middleware,
    ToolRegistry,
    Tools,
    kit,
    tool_result,
)

if TYPE_CHECKING:  # The SDK is slow to import, so load it only to ask a model.
    from anthropic.types import ToolResultBlockParam, ToolUseBlock


@dataclass
class OwnerOnly(Middleware):
    tool: str

    def on_acting(
        self,
        ctx: CallContext,
        call: ToolUseBlock,
        proceed: Callable[[ToolUseBlock], ToolResultBlockParam],
    ) -> ToolResultBlockParam:
        # You have `ctx.role`, `call.name` and `tool_result(call, text, failed=False)`.
        # -- solved
        if call.name == self.tool and ctx.role != "owner":
            return tool_result(call, f"Denied: only the owner may use {self.tool}.", failed=True)
        return proceed(call)
        # -- given
        # raise NotImplementedError  # Your code goes here.
        # -- end


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    registry = ToolRegistry()
    registry.register(Tools(args.workspace).read_file)
    agent = Agent(registry, ContextBuilder(args.workspace, registry), [OwnerOnly("read_file")])
    kit.run(args, partial(agent.ask, conversation=Conversation(role="guest")), "")
