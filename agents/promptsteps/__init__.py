"""The public API, which docs/api.md describes.

A name is imported when it is first used, so that s01 never loads what s15 needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from promptsteps.support.errors import exit_unless_installed

exit_unless_installed()

_NAMES = {
    "kit": ["Tools", "ask_first", "connect", "parse_args"],
    "builders": ["ContextBuilder", "Contribution", "Request", "Section"],
    "conversation": ["Conversation"],
    "agent": ["Agent", "CallContext", "Middleware", "Stage", "ToolRegistry", "tool_result"],
    "layers": ["ProjectContext", "StageHint", "UserContext", "add_builders", "list_files"],
    "terminal": ["chat"],
    "workspace": ["add_workspace_files"],
    "skills": ["add_skills"],
    "templates": ["Templates"],
    "budget": ["Budget", "Summarise"],
    "subagents": ["PromptMode", "delegate"],
    "production.guards": ["Permissions", "RepeatStop", "TextChecks", "make_rules"],
    "production.masking": ["Masking"],
    "production.sandbox": ["SandboxedTools"],
    "production.audit": ["Audit"],
    "production.quota": ["Quota"],
    "production.tracing": ["Tracing"],
    "evals.cases": ["Case"],
    "evals.command": ["evaluate"],
    "evals.running": ["run_eval"],
    "support.approval": ["confirm"],
    "support.errors": ["InputError", "RunError"],
}

if TYPE_CHECKING:  # The same names, for editors and type checkers. `as` marks one as offered.
    from promptsteps.agent import Agent as Agent
    from promptsteps.agent import CallContext as CallContext
    from promptsteps.agent import Middleware as Middleware
    from promptsteps.agent import Stage as Stage
    from promptsteps.agent import ToolRegistry as ToolRegistry
    from promptsteps.agent import tool_result as tool_result
    from promptsteps.budget import Budget as Budget
    from promptsteps.budget import Summarise as Summarise
    from promptsteps.builders import ContextBuilder as ContextBuilder
    from promptsteps.builders import Contribution as Contribution
    from promptsteps.builders import Request as Request
    from promptsteps.builders import Section as Section
    from promptsteps.conversation import Conversation as Conversation
    from promptsteps.evals.cases import Case as Case
    from promptsteps.evals.command import evaluate as evaluate
    from promptsteps.evals.running import run_eval as run_eval
    from promptsteps.kit import Tools as Tools
    from promptsteps.kit import ask_first as ask_first
    from promptsteps.kit import connect as connect
    from promptsteps.kit import parse_args as parse_args
    from promptsteps.layers import ProjectContext as ProjectContext
    from promptsteps.layers import StageHint as StageHint
    from promptsteps.layers import UserContext as UserContext
    from promptsteps.layers import add_builders as add_builders
    from promptsteps.layers import list_files as list_files
    from promptsteps.production.audit import Audit as Audit
    from promptsteps.production.guards import Permissions as Permissions
    from promptsteps.production.guards import RepeatStop as RepeatStop
    from promptsteps.production.guards import TextChecks as TextChecks
    from promptsteps.production.guards import make_rules as make_rules
    from promptsteps.production.masking import Masking as Masking
    from promptsteps.production.quota import Quota as Quota
    from promptsteps.production.sandbox import SandboxedTools as SandboxedTools
    from promptsteps.production.tracing import Tracing as Tracing
    from promptsteps.skills import add_skills as add_skills
    from promptsteps.subagents import PromptMode as PromptMode
    from promptsteps.subagents import delegate as delegate
    from promptsteps.support.approval import confirm as confirm
    from promptsteps.support.errors import InputError as InputError
    from promptsteps.support.errors import RunError as RunError
    from promptsteps.templates import Templates as Templates
    from promptsteps.terminal import chat as chat
    from promptsteps.workspace import add_workspace_files as add_workspace_files
else:
    __all__ = [name for names in _NAMES.values() for name in names]

    def __getattr__(name):
        for module, names in _NAMES.items():
            if name in names:
                return getattr(import_module(f"promptsteps.{module}"), name)
        raise AttributeError(f"promptsteps has no name {name!r}")
