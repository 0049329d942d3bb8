"""Finding the bullets of EXPERIENCE.md that bear on a question, with SQLite's full-text search."""

import re
import sqlite3
import unicodedata
from contextlib import closing
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from promptsteps.support.files import find_file, project_root, read_instructions

MAX_TERMS = 200
CJK = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Scripts that run their words together.
FILLER = re.compile(
    "a|an|and|are|be|can|do|does|for|how|i|in|is|it|me|my|of|on|or|s|should|that|the|this|to|we"
    "|what|when|which|why|with|you"
)


def recall(workspace: Path, question: str) -> list[str]:
    """Return up to three bullets, the most relevant first."""
    path = find_file(workspace, "EXPERIENCE.md")
    if not (path and (query := _query(question))):
        return []
    return list(_search(read_instructions(path, project_root(workspace)), query))


@lru_cache(maxsize=8)
def _search(text: str, query: str) -> tuple[str, ...]:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE past USING fts5(bullet UNINDEXED, words, tokenize=porter)")
        # FTS5 takes a run of Chinese characters for one word, so each is made a word of its own.
        rows = [(bullet, re.sub(f"([{CJK}])", r" \1 ", _fold(bullet))) for bullet in _bullets(text)]
        db.executemany("INSERT INTO past VALUES (?, ?)", rows)
        found = db.execute("SELECT bullet FROM past(?) ORDER BY rank, rowid LIMIT 3", [query])
        return tuple(bullet for (bullet,) in found)


def _bullets(text: str) -> list[str]:
    lines = text.split("\n")
    items = [t for t in MarkdownIt().parse(text) if t.type == "list_item_open" and t.level == 1]
    return ["\n".join(lines[slice(*item.map)]).strip() for item in items if item.map]


def _query(question: str) -> str:
    """Quote each word, so that none is read as query syntax. Chinese is matched in pairs."""
    terms = []
    for run, word in re.findall(rf"([{CJK}]+)|([^\W{CJK}]+)", _fold(question)):
        if run:
            terms += [" ".join(pair) for pair in pairwise(run)] or [run]
        elif not FILLER.fullmatch(word):
            terms.append(word)
    return " OR ".join(f'"{term}"' for term in list(dict.fromkeys(terms))[:MAX_TERMS])


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()
