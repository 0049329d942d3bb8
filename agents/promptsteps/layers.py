"""Lesson s06: the parts of the standard prompt, from the least to the most often changing."""

import platform
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from promptsteps.agent import CallContext, Middleware
from promptsteps.builders import ContextBuilder, Request, Section
from promptsteps.kit import read_if_present, report_loaded
from promptsteps.support.experience import recall

IDENTITY = "You are a coding assistant. Answer briefly."

MAX_LISTED_FILES = 30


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
            if text := read_if_present(context.workspace / name):
                report_loaded(name, names, context.workspace)
                return f"## Workspace Memory\n\n{text}"
        report_loaded(None, names, context.workspace)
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


@dataclass
class ProjectContext(Middleware):
    """Add facts about the project. `resolve` might get them from a database."""

    resolve: Callable[[CallContext], str]

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        return [*sections, Section("project", self.resolve(ctx), "a resolver")]


class UserContext(Middleware):
    """Say who is asking. This is per-turn, so that all users share one cached system prompt."""

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        text = f"The user's name is {ctx.user}. " if ctx.user else ""
        text += f"The user's role is {ctx.role}." if ctx.role else ""
        return [*sections, Section("user", text.strip(), "the caller", stable=False)]


class StageHint(Middleware):
    """Tell the model to sum up and answer, once a question has taken many model calls."""

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        if ctx.step < 10:
            return sections
        text = "You have taken many steps. Sum up what you have found, and answer."
        return [*sections, Section("stage_hint", text, "the step", stable=False)]


def list_files(ctx: CallContext) -> str:
    """List the files at the top of the workspace, for `ProjectContext` to add to the prompt."""
    names = sorted(path.name for path in ctx.agent.context.workspace.iterdir())
    names = [name for name in names if name.isprintable() and not name.startswith((".", "__"))]
    if len(names) > MAX_LISTED_FILES:
        names[MAX_LISTED_FILES:] = [f"and {len(names) - MAX_LISTED_FILES} more"]
    return f"## Project\n\nThe workspace holds: {', '.join(names)}" if names else ""
