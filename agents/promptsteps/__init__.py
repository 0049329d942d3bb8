"""What the lesson scripts share. These names are the public API, which docs/api.md describes."""

from typing import TYPE_CHECKING

from promptsteps.lazy import on_first_use

if TYPE_CHECKING:  # `as` tells a type checker that the name is offered to others.
    from promptsteps.agent.budget import Budget as Budget
    from promptsteps.agent.budget import Summarise as Summarise
    from promptsteps.agent.conversation import Conversation as Conversation
    from promptsteps.agent.loop import Agent as Agent
    from promptsteps.agent.middleware import CallContext as CallContext
    from promptsteps.agent.middleware import Middleware as Middleware
    from promptsteps.agent.subagents import PromptMode as PromptMode
    from promptsteps.agent.subagents import delegate as delegate
    from promptsteps.agent.wording import Templates as Templates
    from promptsteps.errors import InputError as InputError
    from promptsteps.errors import RunError as RunError
    from promptsteps.evals.cases import Case as Case
    from promptsteps.evals.running import run_eval as run_eval
    from promptsteps.model import connect as connect
    from promptsteps.production.guards import Permissions as Permissions
    from promptsteps.production.guards import RepeatStop as RepeatStop
    from promptsteps.production.guards import TextChecks as TextChecks
    from promptsteps.production.masking import Masking as Masking
    from promptsteps.prompt.builders import ContextBuilder as ContextBuilder
    from promptsteps.prompt.builders import Contribution as Contribution
    from promptsteps.prompt.builders import Request as Request
    from promptsteps.prompt.sections import Section as Section
    from promptsteps.prompt.skills import add_skills as add_skills
    from promptsteps.prompt.standard import add_builders as add_builders
    from promptsteps.prompt.workspace import add_workspace_files as add_workspace_files
    from promptsteps.tools import Tools as Tools
    from promptsteps.tools.registry import ToolRegistry as ToolRegistry
    from promptsteps.tools.registry import tool_result as tool_result
else:
    __getattr__, __all__ = on_first_use(__file__)
