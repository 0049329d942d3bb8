"""Lesson s08: the prompt lists the skills, and a tool loads one on demand."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from promptsteps.builders import ContextBuilder, Contribution, Request, Section
from promptsteps.kit import result_tokens
from promptsteps.support.errors import InputError, require
from promptsteps.support.files import SKILL_FOLDERS, find_file, folders_down_to, read_instructions
from promptsteps.support.front_matter import split_front_matter
from promptsteps.support.results import page


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    always: bool
    body: str
    path: Path
    hidden: bool = False


def add_skills(context: ContextBuilder) -> Callable[..., str]:
    """List the skills in the prompt, and return the tool that loads one."""
    require("skills", "yaml")

    @context.builder(priority=36)
    def skills(request: Request) -> Contribution:
        found = find_skills(context.workspace, request).values()
        lines = [f"- {skill.name}: {skill.description}" for skill in found if not skill.always]
        index = [_index_section(lines)] if lines and _can_load(request, context) else []
        return Contribution(append_system=[*_always_loaded(found), *index])

    def load_skill(name: str, offset: int = 0) -> str:
        """Read the instructions of a skill that is listed in the system prompt."""
        found = _find_quietly(context.workspace)
        if name not in found:
            raise LookupError(f"There is no skill {name}. Use one of {list(found)}.")
        return _instructions(found[name], context.workspace, offset)

    return load_skill


def _index_section(lines: list[str]) -> Section:
    index = "\n".join(lines)
    text = f"## Skills\n\nCall load_skill with a skill's name to read it.\n\n{index}"
    return Section("skills", text, "SKILL.md", values={"text": index})


def _can_load(request: Request, context: ContextBuilder) -> bool:
    """A conversation that began before `load_skill` was registered can never call it."""
    return "load_skill" in request.tools or "load_skill" not in context.registry.tools


def _always_loaded(skills: Iterable[Skill]) -> list[Section]:
    return [
        Section(f"skill:{skill.name}", f"## Skill: {skill.name}\n\n{skill.body}", "SKILL.md")
        for skill in skills
        if skill.always
    ]


def _find_quietly(workspace: Path) -> dict[str, Skill]:
    """The builder has already warned about each broken skill."""
    return find_skills(workspace, Request(explaining=True))


def _instructions(skill: Skill, workspace: Path, offset: int) -> str:
    text = f"(Skill folder: {os.path.relpath(skill.path.parent, workspace)})\n{skill.body}"
    return page(text[offset:], offset, result_tokens())


def find_skills(workspace: Path, request: Request) -> dict[str, Skill]:
    folders = folders_down_to(workspace)
    found: dict[str, Skill] = {}
    for home in (folder / name for folder in reversed(folders) for name in SKILL_FOLDERS):
        for path in _skill_files(home, request):
            label = path.relative_to(folders[0]).as_posix()
            try:
                skill = _parse(path, read_instructions(path, folders[0]))
                winner = found.setdefault(skill.name, skill)
                if not winner.path.samefile(path):
                    raise InputError(f"{winner.path} has the same name, and wins.")
                if skill.hidden:
                    request.leave_out(label, "it has disable-model-invocation: true")
            except InputError as error:
                request.leave_out(label, error, warn=True)
    return {name: skill for name, skill in found.items() if not skill.hidden}


def _skill_files(folder: Path, request: Request, depth: int = 3) -> Iterator[Path]:
    """Yield each SKILL.md below `folder`, including nested ones, as in `skills/public/NAME/`."""
    try:
        for child in sorted(folder.iterdir()) if folder.is_dir() else []:
            if child.is_dir() and (path := find_file(child, "SKILL.md")):
                yield path
            elif depth > 1:
                yield from _skill_files(child, request, depth - 1)
    except (OSError, InputError) as error:
        request.leave_out(str(folder), error, warn=True)


def _parse(path: Path, text: str) -> Skill:
    fields, body = split_front_matter(text)
    fields = {key.lower().replace("_", "-"): value for key, value in fields.items()}
    name, description = fields.get("name") or path.parent.name, fields.get("description")
    if not (isinstance(name, str) and isinstance(description, str) and description.strip()):
        raise InputError("it needs a name and a description, as text between two `---` lines.")
    always, hidden = (
        str(fields.get(key)).strip().lower() in ("true", "yes", "on", "1")
        for key in ("always", "disable-model-invocation")
    )
    name, description = (" ".join(each.split()) for each in (name, description))
    return Skill(name, description, always, body.strip("\n"), path, hidden)
