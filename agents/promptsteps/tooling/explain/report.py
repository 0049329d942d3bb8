"""What `promptsteps explain` reports, as data: differences, losses and headings."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import ModuleType

from markdown_it import MarkdownIt

from promptsteps.support.front_matter import BLOCK
from promptsteps.tooling.explain import claude, codex, gemini, s07
from promptsteps.tooling.explain.status import RANK, SENT, FileStatus, is_pointer, owner, read, real

AGENTS = {"promptsteps": s07, "claude": claude, "codex": codex, "gemini": gemini}
OTHERS = [claude, codex, gemini]


def compare(start: Path, found: list[Path]) -> dict[Path, list[str]]:
    """Map one file for each distinct text to what each of `OTHERS` does with that text."""
    text_of = cache(lambda path: read(path)[0].strip())

    @cache
    def view(agent: ModuleType, folder: Path) -> dict[str, str]:
        rows = agent.statuses(folder, found if folder == start else [], Path.home())
        worst_first = sorted(rows, key=lambda row: -RANK[row.status])
        return {text_of(row.path): row.status for row in worst_first}

    def status(agent: ModuleType, path: Path) -> str:
        here = view(agent, start).get(text_of(path), "ignored")
        if here == "ignored" and view(agent, owner(path)).get(text_of(path)) in SENT:
            return "if started there"
        return here

    files: dict[str, Path] = {}
    for path in sorted(found, key=lambda path: (path != real(path), len(path.parts))):
        if text_of(path) and not is_pointer(text_of(path)):
            files.setdefault(text_of(path), path)
    return {path: [status(agent, path) for agent in OTHERS] for path in files.values()}


def losses(agent: ModuleType, root: Path, found: list[Path]) -> Iterator[tuple[Path, FileStatus]]:
    """Start an agent in each folder that has a file. Yield each loss once, with the first start."""
    seen = set()
    for start in sorted({root, *map(owner, found)}):
        for row in agent.statuses(start, [], None):
            if row.lost and (row.path, row.status) not in seen:
                seen.add((row.path, row.status))
                yield start, row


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
