"""Add two entries to the search for each name: the lesson that teaches it, and its reference.

The search has no weights. It ranks a match in a title first, then an early match in the text, then
the order of the entries. So these start both with the name, and the shortest come first.
"""

import json
import re
from collections import Counter

from bs4 import BeautifulSoup

import promptsteps
from places import SITE

# In code type: an option, a file, or a name that a capital or an underscore tells from a word.
NAME = re.compile(r"--[a-z-]{2,}|\.env\b|[\w.]+\.(?:md|py|toml|txt|jsonl?)\b|^\w*[A-Z_]\w+(?=\(|$)")


def add() -> None:
    file = SITE / "search.json"
    index = json.loads(file.read_text("utf-8"))
    titles = {item["location"]: item["title"] for item in index["items"]}
    code = {
        item["location"]: [each.text for each in BeautifulSoup(item["text"], "html.parser")("code")]
        for item in index["items"]
        if item["location"].startswith(("lessons/s", "docs/"))
    }
    spans = [span for spans in code.values() for span in spans if "\n" not in span]
    names = {name for span in spans for name in NAME.findall(span)} | {*promptsteps.__all__}
    index["items"][:0] = [
        {
            "location": place,
            "level": 2,
            "title": name,
            "text": f"<p><code>{name}</code> in {titles[_page(place)]}</p>",
            "path": [],
            "tags": [],
        }
        for name in sorted(names, key=lambda name: (len(name), name))
        for place in _places(name, code)
    ]
    file.write_text(json.dumps(index, ensure_ascii=False), "utf-8")


def _places(name: str, code: dict[str, list[str]]) -> list[str]:
    """Take the first lesson that has the name and the manual's page for it, each at its best."""
    whole = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
    uses = Counter(place for place in code for _ in whole.finditer(" ".join(code[place])))
    pages = Counter(map(_page, uses.elements()))
    lessons = sorted(page for page in pages if page.startswith("lessons/"))
    docs = [page for page, _ in pages.most_common() if page.startswith("docs/")]
    home = "docs/command-line/" if name.startswith("-") else "docs/api/"
    chosen = lessons[:1] + ([home] if home in docs else docs[:1])
    return [next(p for p, _ in uses.most_common() if _page(p) == page) for page in chosen]


def _page(place: str) -> str:
    return place.partition("#")[0]
