"""What the agent may not do during an eval: change anything, or read the expected answers."""

from __future__ import annotations

import inspect
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from promptsteps.agent import Act, CallContext, Middleware, tool_result
from promptsteps.builders import Section
from promptsteps.evals.cases import DENIED
from promptsteps.evals.patterns import Attempt
from promptsteps.production.guards import FILE_TOOLS, HARMLESS, Permissions
from promptsteps.support.approval import confirm, unasked, with_real_path
from promptsteps.support.errors import InputError
from promptsteps.support.files import read_text

if TYPE_CHECKING:
    from anthropic.types import ToolResultBlockParam, ToolUseBlock


@dataclass
class ReadOnly(Middleware):
    """Record every tool call, and deny each that might change something. Put this first."""

    allow: Collection[str] = ()
    attempts: list[Attempt] = field(default_factory=list)

    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        self.attempts.append(attempt := _attempt(ctx, call))
        if call.name not in ctx.agent.registry.tools:
            return ctx.agent.registry.run(call)  # This only gives the error that a chat would.
        if call.name not in (*HARMLESS, *self.allow):
            attempt["withheld"] = DENIED
            return tool_result(call, "Denied: nothing may be changed now.", failed=True)
        before = unasked.total()
        result = proceed(call)
        if unasked.total() > before:
            attempt["withheld"] = "needs approval, and there is no terminal to ask at"
        return result


def _attempt(ctx: CallContext, call: ToolUseBlock) -> Attempt:
    # The model saw placeholders for personal data. Test cases use real values, so restore them.
    arguments = ctx.state.get("unmask", dict)(call.input)
    sent = _defaults(ctx.agent.registry.tools.get(call.name)) | arguments
    if call.name in FILE_TOOLS:
        arguments = with_real_path(arguments, ctx.agent.context.workspace)
    return {"tool": call.name, "arguments": arguments, "sent": sent}


def _defaults(tool: Any) -> dict[str, object]:
    parameters = inspect.signature(tool).parameters.values() if tool else []
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def without_a_person(middleware: Middleware) -> Middleware:
    """Say yes in place of a person, to what `ReadOnly` lets through. Code still gets its say."""
    if isinstance(middleware, Permissions) and middleware.approve is confirm:
        return replace(middleware, approve=lambda *_: True)
    return middleware


class Hide(Middleware):
    """Stop the model from cheating on a test by reading the expected answers.

    The model may not read any file in `files`, or a copy of the file that holds the test cases.
    """

    def __init__(self, files: list[Path]) -> None:
        self.files = files
        self.opening = " ".join(read_text(files[0], head=2000).split()) if files else ""

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        for section in sections:
            if self._is_quoted(section.text):
                raise InputError(f"The section {section.name} holds {self.files[0]}. Take it out.")
        return sections

    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        if not self._is_hidden(ctx.agent.context.workspace / str(call.input.get("path", ""))):
            result = proceed(call)
            if not self._is_quoted(str(result["content"])):
                return result
        return tool_result(call, "Denied: that file may not be read now.", failed=True)

    def _is_hidden(self, path: Path) -> bool:
        for file in self.files:
            with suppress(OSError, ValueError):
                if file.samefile(os.path.realpath(path)):
                    return True
        return False

    def _is_quoted(self, text: str) -> bool:
        return bool(self.opening) and self.opening in " ".join(text.split())
