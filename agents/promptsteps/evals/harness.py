"""The middleware that surrounds an agent while it is being measured."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from promptsteps.agent.loop import Agent
from promptsteps.agent.middleware import Act, CallContext, Middleware, Send, Stage
from promptsteps.blocks import estimate_tokens, text_of
from promptsteps.errors import InputError
from promptsteps.files import read_text
from promptsteps.production.guards import HARMLESS
from promptsteps.production.masking import Masking
from promptsteps.production.personal_data import mask_all
from promptsteps.prompt.sections import Section
from promptsteps.tools.registry import tool_result

if TYPE_CHECKING:
    from anthropic.types import Message, ToolResultBlockParam, ToolUseBlock

USER, ROLE = "tester", "owner"


def masked(agent: Agent, value: Any) -> Any:
    """Mask personal data, if this agent does."""
    masks = any(isinstance(each, Masking) and each.enabled for each in agent.middleware)
    return mask_all(value) if masks else value


@dataclass
class ReadOnly(Middleware):
    """Record each call, and run none that could change the workspace."""

    calls: list[str] = field(default_factory=list)

    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        self.calls.append(call.name)
        if call.name in HARMLESS:
            return proceed(call)
        return tool_result(call, "Denied: nothing may be changed now.", failed=True)


class Hide(Middleware):
    """Keep these files from the model. The first holds the cases, so a copy is refused too."""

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


@dataclass(frozen=True)
class Change:
    """What one run of the cases does to the prompt. The first run changes nothing."""

    section: str = ""  # Drop this section,
    lines: str = ""  # or the lines that hold this text,
    templates: Path | None = None  # or use the templates in this folder.

    def __str__(self) -> str:
        if self.templates:
            return f"the templates in {self.templates.name}"
        dropped = self.section or (self.lines and repr(self.lines))
        return f"without {dropped}" if dropped else "the whole prompt"


@dataclass
class Watch(Middleware):
    """Record the sections and the reply, and drop a part of the prompt after the budget has run.

    If it were dropped before, another section could grow into its room and spoil the measure.
    """

    prompt_stage = Stage.MEASURE
    change: Change = field(default_factory=Change)
    sections: dict[str, int] = field(default_factory=dict)
    said: str = ""  # The latest reply, as the model sent it.

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        kept = [self._shorten(each) for each in sections if each.name != self.change.section]
        self.sections |= {section.name: estimate_tokens(section.text) for section in kept}
        return kept

    def _shorten(self, section: Section) -> Section:
        text = self.change.lines
        lines = [line for line in section.text.split("\n") if not (text and text in line)]
        return replace(section, text="\n".join(lines))

    def on_model_call(self, ctx: CallContext, params: dict[str, Any], proceed: Send) -> Message:
        response = proceed(params)
        self.said = text_of(response.content)
        return response
