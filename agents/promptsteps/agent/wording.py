"""Middleware that words each section from the template of the same name."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from promptsteps.agent.middleware import CallContext, Middleware
from promptsteps.errors import InputError, require
from promptsteps.prompt.sections import Section
from promptsteps.prompt.templates import BUILT_IN, choose_template


@dataclass
class Templates(Middleware):
    folder: Path  # Its templates override the built-in ones.
    config: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require("templates", "jinja2", "yaml")

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        ctx.state["prompt_versions"] = {}
        worded = []
        for section in sections:
            try:
                worded.append(self._word(ctx, section))
            except InputError as error:
                ctx.stop(section.name, error)
        return worded

    def _word(self, ctx: CallContext, section: Section) -> Section:
        kind = section.name.partition(":")[0]
        if not (template := choose_template(kind, [self.folder, BUILT_IN], ctx.user, ctx)):
            return section
        environment = {
            "os": f"{platform.system()} {platform.machine()}",
            "workspace": str(ctx.agent.context.workspace),
            "tools": tuple(ctx.tools),
        }
        counters = {
            "step": ctx.step,
            "calls": sum(message["role"] == "assistant" for message in ctx.messages),
        }
        text, used = template.render(
            {  # A later source wins.
                **self.config,
                **environment,
                "model": ctx.model,
                **counters,
                **ctx.state.get("extras", {}),
                "text": section.text,
                **section.values,
            }
        )
        ctx.state["prompt_versions"][kind] = template.version
        source = section.source
        if template.path.parent != BUILT_IN:
            source += f", worded by {template.path.name} v{template.version}"
        return replace(
            section,
            text=text,
            source=source,
            stable=section.stable and used.isdisjoint(counters),
        )
