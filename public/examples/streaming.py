"""Print the answer as the model writes it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from anthropic.types import Message

from promptsteps import Agent, CallContext, ContextBuilder, Middleware, ToolRegistry, Tools

Send = Callable[[dict[str, Any]], Message]


class Streaming(Middleware):
    """Put it last: it sends the request itself, so no later `on_model_call` runs."""

    def on_model_call(self, ctx: CallContext, params: dict[str, Any], proceed: Send) -> Message:
        client, _ = ctx.agent.connect()
        with client.messages.stream(**params) as stream:
            for text in stream.text_stream:
                print(text, end="", flush=True)
            print()
            return stream.get_final_message()  # The loop needs the tool calls and thinking too.


if __name__ == "__main__":
    registry = ToolRegistry()
    registry.register(Tools(".").read_file)
    agent = Agent(registry, ContextBuilder(Path(), registry), [Streaming()])
    agent.ask("How do I brew green tea?")
