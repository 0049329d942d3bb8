"""Add two entries to the search for each name: the lesson that teaches it, and its reference.

The search has no weights. It ranks a match in a title first, then an early match in the text, then
the order of the entries. So these start both with the name, and the shortest come first.
"""

import json
import re
from collections import Counter
from typing import Any

from bs4 import BeautifulSoup

import promptsteps
from places import SITE

# In code type: an option, a file, or a name that a capital or an underscore tells from a word.
NAME = re.compile(r"--[a-z-]{2,}|\.env\b|[\w.]+\.(?:md|py|toml|txt|jsonl?)\b|^\w*[A-Z_]\w+(?=\(|$)")


def add() -> None:
    index = json.loads((SITE / "search.json").read_text("utf-8"))
    # The Chinese pages search a copy, which sends a name to a Chinese lesson if one has it.
    english = ("lessons/s", "docs/")
    for file, searched in [
        ("search.json", english),
        ("search.zh.json", (*english, "lessons/zh/s")),
    ]:
        items = [item for item in index["items"] if item["location"].startswith(searched)]
        copy = index | {"items": _entries(items) + index["items"]}
        (SITE / file).write_text(json.dumps(copy, ensure_ascii=False), "utf-8")


def _entries(items: list[dict[str, Any]]) -> list[dict[str, Any]]:
    titles = {item["location"]: item["title"] for item in items}
    code = {
        item["location"]: [each.text for each in BeautifulSoup(item["text"], "html.parser")("code")]
        for item in items
    }
    spans = [span for spans in code.values() for span in spans if "\n" not in span]
    names = {name for span in spans for name in NAME.findall(span)} | {
        *vars(promptsteps)["__all__"]
    }
    return [
        {
            "location": place,
            "level": 2,
            "title": name,
            "text": f"<p><code>{name}</code> · {titles[_page(place)]}</p>",
            "path": [],
            "tags": [],
        }
        for name in sorted(names, key=lambda name: (len(name), name))
        for place in _places(name, code)
    ]


def _places(name: str, code: dict[str, list[str]]) -> list[str]:
    """Take the first lesson that has the name and the manual's page for it, each at its best."""
    whole = re.compile(rf"(?<![\w*-]){re.escape(name)}(?![\w*-]|\.\w)")
    uses = Counter(place for place in code for _ in whole.finditer(" ".join(code[place])))
    pages = Counter(map(_page, uses.elements()))
    lessons = [page for page in pages if page.startswith("lessons/")]
    lessons.sort(key=lambda page: ("/zh/" not in page, page))
    docs = [page for page, _ in pages.most_common() if page.startswith("docs/")]
    home = "docs/command-line/" if name.startswith("-") else "docs/api/"
    docs.sort(key=lambda page: (page != home, page == "docs/figures/"))  # That one defines nothing.
    chosen = lessons[:1] + docs[:1]
    return [next(p for p, _ in uses.most_common() if _page(p) == page) for page in chosen]


def _page(place: str) -> str:
    return place.partition("#")[0]
