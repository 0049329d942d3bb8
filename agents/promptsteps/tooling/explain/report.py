"""What `promptsteps explain` reports, as data: differences between agents, and headings."""

import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import ModuleType

from markdown_it import MarkdownIt

from promptsteps.support.front_matter import BLOCK
from promptsteps.tooling.explain import claude, codex, gemini, s07
from promptsteps.tooling.explain.finding import find_above, find_imports, loads_by_luck, proper_name
from promptsteps.tooling.explain.status import (
    RANK,
    SENT,
    FileStatus,
    ignored,
    owner,
    real,
    rules_in,
    short_name,
)

AGENTS = {"promptsteps": s07, "claude": claude, "codex": codex, "gemini": gemini}
OTHERS = [claude, codex, gemini]


def statuses(agent: ModuleType, start: Path, found: list[Path], root: Path) -> list[FileStatus]:
    """Return the agent's rows, and one more for each imported file that it never comes to."""
    files = found + find_above(root)
    rows = {row.path: row for row in agent.statuses(start, root, files, Path.home())}
    for path in filter(loads_by_luck, found):
        proper = path.with_name(proper_name(path.name))
        if proper in rows and rows[proper].status != "ignored":
            why = "it loads on this disk, which ignores case, and not on Linux: rename it"
            rows[proper] = rows[proper]._replace(path=path, reason=why)
            rows.pop(path, None)
        else:
            rows.pop(proper, None)
    for path, importer in find_imports(found, root).items():
        rows.setdefault(path, ignored(path, why_not_imported(agent, importer, rows, root)))
    return list(rows.values())


def why_not_imported(
    agent: ModuleType, importer: Path, rows: dict[Path, FileStatus], root: Path
) -> str:
    name = short_name(importer, root)
    if agent is codex:
        return f"imported by {name}, but Codex follows no import: move its text into AGENTS.md"
    if importer in rows and rows[importer].status != "ignored":
        return f"{agent.NAME} doesn't follow its import in {name}: put that on a line of its own"
    return f"imported by {name}, which {agent.NAME} doesn't get"


def compare(start: Path, found: list[Path], root: Path) -> dict[Path, list[str]]:
    """Map one file for each distinct text to what each of `OTHERS` does with that text."""
    text_of, importers = cache(rules_in), find_imports(found, root)

    @cache
    def view(agent: ModuleType, folder: Path) -> dict[str, str]:
        rows = agent.statuses(folder, root, found if folder == start else [], Path.home())
        worst_first = sorted(rows, key=lambda row: -RANK[row.status])
        return {text_of(row.path): row.status for row in worst_first}

    def status(agent: ModuleType, path: Path) -> str:
        here = view(agent, start).get(text_of(path), "ignored")
        folder = owner(path if path in found else importers[path])
        if here == "ignored" and view(agent, folder).get(text_of(path)) in SENT:
            return "if started there"
        return here

    files: dict[str, Path] = {}
    for path in [*sorted(found, key=lambda p: (p != real(p), len(p.parts))), *importers]:
        if text_of(path):
            files.setdefault(text_of(path), path)
    return {path: [status(agent, path) for agent in OTHERS] for path in files.values()}


def by_heading(row: FileStatus) -> list[tuple[str, str]]:
    """Return each heading, with the text from it to the next heading of any level."""
    if row.path.suffix.lower() not in ("", ".md", ".mdc", ".mdx"):
        return [("(the whole file)", row.text)]
    text = re.sub(r"\r\n?", "\n", row.text)
    # The last line of front matter would be taken for a heading's underline.
    prose = BLOCK.sub(lambda match: "\n" * match[0].count("\n"), text.removeprefix("\ufeff"))
    blocks = MarkdownIt("commonmark").disable("inline").parse(prose)
    titles = {0: "(no heading)"}
    for block, title in pairwise(blocks):
        if block.type == "heading_open" and block.map:
            titles[block.map[0]] = title.content
    lines = text.split("\n")
    parts = [(titles[a], "\n".join(lines[a:b])) for a, b in pairwise([*titles, len(lines)])]
    return [(title, part) for title, part in parts if part.strip()]
