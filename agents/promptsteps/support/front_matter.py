"""The YAML block at the top of a skill or a template."""

import re
import textwrap
from functools import lru_cache
from typing import Any

from promptsteps.support.errors import InputError

BLOCK = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
# A key at the margin, and all up to the next key or comment there.
_ENTRY = re.compile(
    r"^([A-Za-z][\w-]*)[ \t]*[:：](.*(?:\n(?!#|[A-Za-z][\w-]*[ \t]*[:：]).*)*)", re.MULTILINE
)

# Lines of `key: value`, each with its indented lines, list items or comments. A key starts in lower
# case, so `Note: never push.` between two `---` is a rule.
_MAPPING = re.compile(r"(?:#.*\n|[ \t]*\n)*(?:[ \t]*[a-z][\w-]* *:.*\n(?:[ \t#-].*\n|\n)*+)+")


def separate_rule(text: str) -> tuple[str, str]:
    """Return a rules file's front matter and its text. Prose between two `---` is text."""
    match = BLOCK.match(text)
    return (match[1], text[match.end() :]) if match and _MAPPING.fullmatch(match[1]) else ("", text)


@lru_cache(maxsize=1024)
def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Return the fields and the text below them. Values stay as typed: `1.10` is not `1.1`."""
    if not (match := BLOCK.match(text)):
        return {}, text
    block = textwrap.dedent(match[1])
    typed = dict(_ENTRY.findall(block))
    fields = _load(block)
    if not isinstance(fields, dict):  # People type what YAML refuses: take one entry at a time.
        if not typed and re.search(r"^[^#\s]", block, re.MULTILINE):
            raise InputError("its front matter must be `key: value` lines.")
        fields = {key: _value(value) for key, value in typed.items()}
    prose = typed.get("description", "").strip()
    # Valid YAML can lose words too: it takes `Fix #12` for a comment, and `When: x` for a table.
    if isinstance(fields.get("description"), dict) or re.match(r"""[^"'|>].*\s#\S""", prose, re.S):
        fields["description"] = prose
    return fields, text[match.end() :]


def _value(typed: str) -> Any:
    entry = _load("key: " + typed.lstrip(" \t"))
    if isinstance(entry, dict) and len(entry) == 1:
        return entry["key"]
    return re.sub(r"\A[|>][+-]?\s*\n", "", typed.strip())


def _load(text: str) -> Any:
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None
