"""What `promptsteps explain` reports, as data: each file's fate, and the cost of each heading."""

import re
from itertools import pairwise

from markdown_it import MarkdownIt

from promptsteps.explain import Fate, claude, codex, gemini, s07
from promptsteps.prompt.front_matter import BLOCK

AGENTS = {"promptsteps": s07, "claude": claude, "codex": codex, "gemini": gemini}


def by_heading(row: Fate) -> list[tuple[str, str]]:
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
