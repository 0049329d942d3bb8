"""Middleware that adds sections to the builders' own, from the slowest to change to the fastest."""

from collections.abc import Callable
from dataclasses import dataclass

from promptsteps.agent.middleware import CallContext, Middleware
from promptsteps.prompt.sections import Section

MAX_LISTED_FILES = 30


@dataclass
class ProjectContext(Middleware):
    """Add facts about the project. `resolve` could as well ask a database or a ticket system."""

    resolve: Callable[[CallContext], str]

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        return [*sections, Section("project", self.resolve(ctx), "a resolver", keep=10)]


class UserContext(Middleware):
    """Say who is asking. It goes in a note, since all users share the system prompt."""

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        text = f"The user's name is {ctx.user}. " if ctx.user else ""
        text += f"The user's role is {ctx.role}." if ctx.role else ""
        return [*sections, Section("user", text.strip(), "the caller", stable=False)]


class StageHint(Middleware):
    """Add advice that depends on how many steps the question has taken."""

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        text = ""
        if ctx.step == 1:
            text = "First step: call a tool if you need one."
        elif ctx.step >= 10:
            text = "You have taken many steps. Sum up what you have found, and answer."
        return [*sections, Section("stage_hint", text, "the step", stable=False)]


def list_files(ctx: CallContext) -> str:
    """A resolver that names what is at the top of the workspace."""
    names = sorted(path.name for path in ctx.agent.context.workspace.iterdir())
    names = [name for name in names if name.isprintable() and not name.startswith((".", "__"))]
    if len(names) > MAX_LISTED_FILES:
        names[MAX_LISTED_FILES:] = [f"and {len(names) - MAX_LISTED_FILES} more"]
    return f"## Project\n\nThe workspace holds: {', '.join(names)}" if names else ""
