"""Finding the `@path` imports of an instruction file."""

import re
from functools import lru_cache

from markdown_it import MarkdownIt

# Not an e-mail address or a URL. Chinese may touch the path on either side.
MENTION = re.compile(r"(?<![A-Za-z0-9_.+/-])@([\w./~-]+?\.md(?![A-Za-z0-9/]|\.\w)|[\w./~-]+)")
# If it names no file, this is a mistake. `@param` and `@scope/pkg` are not.
MEANT_AS_PATH = re.compile(r"[.~/].*|.*\.(md|mdc|mdx|rst|txt)", re.IGNORECASE)


@lru_cache(maxsize=1024)
def mentions(text: str) -> tuple[str, ...]:
    """Return what follows each `@` outside code."""
    if not MENTION.search(text):
        return ()
    parser = MarkdownIt("commonmark", {"html": False}).disable("emphasis")
    spans = [span for block in parser.parse(text) for span in block.children or []]
    prose = "\n".join(span.content for span in spans if span.type == "text")
    names = (name.rstrip(".") for name in MENTION.findall(prose))
    return tuple(dict.fromkeys(filter(None, names)))
