"""Whether one instruction file is a copy of another."""

import re
from pathlib import Path

from promptsteps.support.front_matter import BLOCK
from promptsteps.tooling.explain.status import read, real

_NAME = re.compile(r"(AGENTS|CLAUDE|GEMINI)\.md")
# A line of imports, a line with no word, and the sentence that `/init` writes say nothing.
_NO_RULE = re.compile(r"(@\S+ )*@\S+|\W*|This file provides guidance .*")

_POINTING_WORDS = """see read follow refer use uses please always first to the in for of and all
    this that it is are file project repository repo root full instructions rules guidance
    guidelines conventions details agent agents ai live source truth single canonical"""


def lines_of(path: Path) -> list[str]:
    """Return what a copy must hold: all but the title, whatever the bullets and the spacing."""
    text = re.sub(r"(?s)<!--.*?-->", "", BLOCK.sub("", read(path)[0].removeprefix("\ufeff")))
    top_headings = re.findall(r"(?m)^# ", re.sub(r"(?s)```.*?```", "", text))
    if len(top_headings) == 1:
        text = re.sub(r"\A\s*# .*", "", text)
    lines = [re.sub(r"^[-*+] |^#+(?=# )", "", " ".join(line.split())) for line in text.splitlines()]
    return [line for line in lines if not _NO_RULE.fullmatch(line)]


def rules_of(path: Path) -> list[str]:
    """As `lines_of`, but a signpost such as "Follow AGENTS.md." has no rules of its own."""
    lines = lines_of(path)
    prose = (line.replace(real(path).name, "") for line in lines if not line.startswith("# "))
    return [] if all(map(_is_signpost, prose)) else lines


def _is_signpost(line: str) -> bool:
    """One word that doesn't just point makes a line a rule, as in "Never edit CLAUDE.md"."""
    words = re.findall(r"\w+", _NAME.sub("", line).lower())
    return bool(_NAME.search(line)) and set(words) <= set(_POINTING_WORDS.split())


def holds(copy: list[str], original: list[str]) -> bool:
    """Say whether `copy` has every line of `original`, in order. It may have others too."""
    rest = (_NAME.sub("", line) for line in copy)  # A copy may call itself by its own name.
    return all(_NAME.sub("", line) in rest for line in original)
