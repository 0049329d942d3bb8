"""All that s01 to s05 borrow: the model's client, options, printing, errors, tools and files."""

from typing import TYPE_CHECKING

from promptsteps.lazy import on_first_use

if TYPE_CHECKING:  # `as` tells a type checker that the name is offered to others.
    from anthropic.types import MessageParam as MessageParam
    from anthropic.types import ToolParam as ToolParam
    from anthropic.types import ToolResultBlockParam as ToolResultBlockParam
    from anthropic.types import ToolUseBlock as ToolUseBlock

    from promptsteps.agent.conversation import Conversation as Conversation
    from promptsteps.errors import StepLimitError as StepLimitError
    from promptsteps.files import read_if_present as read_if_present
    from promptsteps.files import report_loaded as report_loaded
    from promptsteps.model import MAX_STEPS as MAX_STEPS
    from promptsteps.model import MAX_TOKENS as MAX_TOKENS
    from promptsteps.model import blocks as blocks
    from promptsteps.model import connect as connect
    from promptsteps.model import final_text as final_text
    from promptsteps.prompt.builders import ContextBuilder as ContextBuilder
    from promptsteps.prompt.builders import Contribution as Contribution
    from promptsteps.prompt.builders import Request as Request
    from promptsteps.prompt.experience import recall as recall
    from promptsteps.terminal import ask_first as ask_first
    from promptsteps.terminal import parse_args as parse_args
    from promptsteps.terminal import run as run
    from promptsteps.terminal import shown as shown
    from promptsteps.terminal.explain import explain as explain
    from promptsteps.tools import Tools as Tools
    from promptsteps.tools import clip as clip
else:
    __getattr__, __all__ = on_first_use(__file__)
