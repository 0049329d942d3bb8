"""Lesson s09: each part of the prompt takes its wording from a versioned template file."""

from __future__ import annotations

import hashlib
import platform
import re
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from promptsteps.agent import CallContext, Middleware
from promptsteps.builders import Request, Section
from promptsteps.support.errors import InputError, require
from promptsteps.support.files import find_file, project_root, read_instructions
from promptsteps.support.front_matter import split_front_matter

if TYPE_CHECKING:
    import jinja2

BUILT_IN = Path(__file__).with_name("prompts")


@dataclass
class Templates(Middleware):
    folder: Path  # A template in this folder overrides the built-in template of the same name.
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
        template = choose_template(section.kind, [self.folder, BUILT_IN], ctx.user, ctx)
        if not template:
            return section
        # Of two variables with one name, the later wins.
        variables = {**self.config, **_facts(ctx), "text": section.text, **section.values}
        text, used = template.render(variables)
        ctx.state["prompt_versions"][section.kind] = template.version
        stable = section.stable and used.isdisjoint(["step", "calls"])
        return replace(section, text=text, stable=stable, source=template.credit(section.source))


def _facts(ctx: CallContext) -> dict[str, Any]:
    """Name each fact that a template may use. `os.environ` would hand it the API key."""
    return {
        "os": f"{platform.system()} {platform.machine()}",
        "workspace": str(ctx.agent.context.workspace),
        "tools": tuple(ctx.tools),
        "model": ctx.model,
        "step": ctx.step,
        "calls": sum(message["role"] == "assistant" for message in ctx.messages),
        **ctx.state.get("extras", {}),
    }


@dataclass(frozen=True)
class Template:
    path: Path
    version: str
    rollout: int
    body: str
    lines_above: int

    def credit(self, source: str) -> str:
        is_built_in = self.path.parent == BUILT_IN
        return source if is_built_in else f"{source}, worded by {self.path.name} v{self.version}"

    def render(self, variables: Mapping[str, Any]) -> tuple[str, set[str]]:
        """Fill in the template. Return the text, and the names of the variables that it uses."""
        try:
            compiled, used = _compile(self.body)
            return compiled.render(variables).strip("\n"), used
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno or 1 for frame in frames if frame.filename == "<template>"]
            line = getattr(error, "lineno", None) or (lines[-1] if lines else 1)
            raise InputError(f"{self.path}, line {self.lines_above + line}: {error}") from error


def choose_template(name: str, folders: list[Path], user: str, request: Request) -> Template | None:
    for folder in filter(Path.is_dir, folders):
        candidate = _load(folder, f"{name}.next.md", request)
        if candidate and bucket(name, user) < candidate.rollout:
            return candidate
        if current := _load(folder, f"{name}.md", request):
            return current
    return None


def bucket(name: str, user: str) -> int:
    """Give each user a fixed number from 0 to 99. Python's `hash` would change on each restart."""
    return int.from_bytes(hashlib.sha256(f"{name}:{user}".encode()).digest()) % 100


def _load(folder: Path, name: str, request: Request) -> Template | None:
    if not (path := find_file(folder, name)):
        return None
    text = read_instructions(path, project_root(folder.parent))
    try:
        fields, body = split_front_matter(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not (version := fields.get("version")):
        # A file with no `version` may not be meant as a template, so skip it instead of failing.
        request.leave_out(str(path), "a template needs a `version` in its front matter.", warn=True)
        return None
    rollout = re.fullmatch(r"(100|\d?\d) ?%?", str(fields.get("rollout", 0)))
    if not rollout:
        raise InputError(f"{path}: `rollout` must be a whole percentage, from 0 to 100.")
    return Template(path, str(version), int(rollout[1]), body, text.count("\n") - body.count("\n"))


@lru_cache(maxsize=256)
def _compile(body: str) -> tuple[jinja2.Template, set[str]]:
    from jinja2 import StrictUndefined, meta, sandbox

    jinja = sandbox.ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True)
    return jinja.from_string(body), meta.find_undeclared_variables(jinja.parse(body))
