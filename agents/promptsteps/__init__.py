"""What the lesson scripts share. The public API is `__all__`; the rest is lesson plumbing."""

from importlib import import_module
from typing import TYPE_CHECKING

from promptsteps.errors import InputError, RunError
from promptsteps.model import connect
from promptsteps.tools import Tools

if TYPE_CHECKING:
    from promptsteps.agent.conversation import Conversation
    from promptsteps.agent.loop import Agent
    from promptsteps.agent.middleware import CallContext, Middleware
    from promptsteps.prompt.builders import ContextBuilder, Contribution, Request
    from promptsteps.prompt.sections import Section
    from promptsteps.prompt.standard import add_builders
    from promptsteps.tools.registry import ToolRegistry, tool_result

__all__ = [
    "Agent",
    "CallContext",
    "ContextBuilder",
    "Contribution",
    "Conversation",
    "InputError",
    "Middleware",
    "Request",
    "RunError",
    "Section",
    "ToolRegistry",
    "Tools",
    "add_builders",
    "connect",
    "tool_result",
]

# These load on first use, so that s01 to s03 never pay for them.
_LATER = {
    "agent.conversation": ["Conversation"],
    "agent.loop": ["Agent"],
    "agent.middleware": ["CallContext", "Middleware"],
    "prompt.builders": ["ContextBuilder", "Contribution", "Request"],
    "prompt.sections": ["Section"],
    "prompt.standard": ["add_builders"],
    "tools.registry": ["ToolRegistry", "tool_result"],
}


def __getattr__(name: str) -> object:
    for module, names in _LATER.items():
        if name in names:
            return getattr(import_module(f"promptsteps.{module}"), name)
    raise AttributeError(f"module 'promptsteps' has no attribute {name!r}")
