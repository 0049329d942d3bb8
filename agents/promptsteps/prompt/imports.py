"""Finding the `@path` imports of an instruction file."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from markdown_it import MarkdownIt

_PART = r"(?:[\w./~-]|\\[ \w])"  # A backslash escapes a space, or parts folders on Windows.
# An `@` and a path, outside an e-mail address or URL. Chinese may touch it on either side.
MENTION = re.compile(
    r"(?<![A-Za-z0-9_.+/-])@"
    rf"""("[^"\n]+"|'[^'\n]+'|{_PART}+?\.md(?![A-Za-z0-9/]|\.\w)|{_PART}+)"""
)
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)
# A mention of this shape is a mistake if it names no file. `@param` and `@scope/pkg` are not.
MEANT_AS_PATH = re.compile(r"[.~/].*|.*\.(md|mdc|mdx|rst|txt)", re.IGNORECASE)


@lru_cache(maxsize=1024)
def mentions(text: str) -> tuple[str, ...]:
    """Return what follows each `@` outside code and comments."""
    if not MENTION.search(text):
        return ()
    parser = MarkdownIt("commonmark").disable("emphasis")
    blocks = parser.parse(text)
    for block in blocks:
        if block.type == "html_block":  # Such as <details>, which has prose inside.
            block.children = parser.parseInline(_COMMENT.sub(" ", block.content))[0].children
    spans = [span for block in blocks for span in block.children or []]
    prose = "\n".join(span.content for span in spans if span.type == "text")
    names = (name.strip("\"'").rstrip(".") for name in MENTION.findall(prose))
    return tuple(dict.fromkeys(n.replace("\\ ", " ").replace("\\", "/") for n in names if n))


def in_full(name: str, text: str, folder: Path) -> str:
    """Extend a mention past a space or a bracket, if the longer text is the name of a file."""
    parent, slash, start = name.rpartition("/")
    with suppress(OSError):
        entries = os.listdir(folder / parent)
        longer = [parent + slash + entry for entry in entries if entry.startswith(start)]
        if start not in entries:
            cut = [each for each in longer if not re.match(r"[\w.-]", each[len(name) :])]
            return max((each for each in cut if f"@{each}" in text), key=len, default=name)
    return name
