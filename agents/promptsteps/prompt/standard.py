"""The builders that every lesson from s06 starts with."""

import platform
import re
from datetime import datetime

from promptsteps.files import read_first
from promptsteps.prompt.builders import ContextBuilder, Request
from promptsteps.prompt.experience import recall
from promptsteps.prompt.sections import ESSENTIAL

IDENTITY = "You are a coding assistant. Answer briefly."
MINIMAL = ("full", "minimal")


def add_builders(context: ContextBuilder) -> None:
    """Register the standard builders on a `ContextBuilder`."""

    @context.builder(priority=10, keep=ESSENTIAL, modes=(*MINIMAL, "none"))
    def identity(request: Request) -> str:
        return IDENTITY

    @context.builder(priority=20, source="this machine", keep=90, modes=MINIMAL)
    def runtime_context(request: Request) -> str:
        return (
            "## Runtime Context\n\n"
            f"Operating system: {platform.system()} {platform.machine()}\n"
            f"Workspace folder: {context.workspace}"
        )

    @context.builder(priority=25, source="this machine", stable=False, modes=MINIMAL)
    def clock(request: Request) -> str:
        return f"Current time: {datetime.now().astimezone():%A %Y-%m-%d %H:%M (UTC%z)}"

    @context.builder(
        priority=30, source="AGENTS.md or CLAUDE.md", required=True, keep=80, modes=MINIMAL
    )
    def workspace_memory(request: Request) -> str:
        # Read afresh each time, so that an edit reaches the very next question.
        text = read_first(context.workspace, "AGENTS.md", "CLAUDE.md")
        return f"## Workspace Memory\n\n{text}" if text else ""

    @context.builder(priority=40, source="the registry", keep=30, modes=MINIMAL)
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
