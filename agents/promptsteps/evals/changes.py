"""Refusing a `--compare` or `--without` that would change nothing, and so always score +0.0."""

from collections.abc import Iterator
from pathlib import Path

from promptsteps.agent.conversation import Conversation
from promptsteps.agent.loop import Agent
from promptsteps.agent.middleware import CallContext
from promptsteps.errors import InputError
from promptsteps.evals.cases import Case
from promptsteps.evals.harness import ROLE, USER
from promptsteps.prompt.builders import Request
from promptsteps.prompt.sections import Section
from promptsteps.prompt.templates import BUILT_IN, choose_template


def check_templates(folder: Path, agent: Agent, cases: list[Case]) -> None:
    kinds = {path.stem for path in BUILT_IN.glob("*.md")}
    kinds |= {section.name.partition(":")[0] for section in _sections(agent, cases)}
    files = [
        path
        for path in sorted(folder.glob("[!.]*"))
        if path.suffix.lower() == ".md" or path.stem.lower() in kinds
        if path.is_file() and path.name.lower() != "readme.md"
    ]
    if not files:
        raise InputError(f"--compare needs a folder of templates, and {folder} has none.")
    for path in files:
        kind = path.name.lower().removesuffix(".md").removesuffix(".next")
        if kind not in kinds:
            names = ", ".join(f"{name}.md" for name in sorted(kinds))
            raise InputError(f"--compare: {path} names no section. Use one of {names}.")
        if not choose_template(kind, [folder], USER, Request(explaining=True)):
            raise InputError(
                f"--compare: {path} would not be used. Name it {kind}.md, and give it a `version`."
            )


def lines_holding(text: str, agent: Agent, cases: list[Case]) -> list[str]:
    lines = [line for section in _sections(agent, cases) for line in section.text.split("\n")]
    if not (text.strip() and (found := [line for line in lines if text in line])):
        raise InputError(f"--without: no line of the prompt holds {text!r}, in that letter case.")
    return list(dict.fromkeys(found))


def _sections(agent: Agent, cases: list[Case]) -> Iterator[Section]:
    for case in cases:
        chat = Conversation(USER, ROLE)
        ctx = CallContext(
            case.question, agent=agent, conversation=chat, offline=True, explaining=True
        )
        yield from agent.build_prompt(ctx).sections
