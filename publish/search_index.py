"""Write each language's search index: the learner's pages first, and an entry for each name.

The search has no weights. It ranks an early match in a heading first, then an early match in the
text, then the order of the entries. It also takes a word for the start of a longer one.
"""

import json
import re
from typing import Any

import promptsteps
from places import SITE

# A dot, an underscore or a second capital tells a name from a plain word.
NAME = re.compile(r"\.|\w_\w|[a-z][A-Z]")
# Contributing is left out: its headings, such as "Exercises", are not what a learner means.
DOCS = "docs/(?!contributing)"
PAGES = {
    "search.json": ["lessons/(?!zh)", "$", DOCS],
    "search.zh.json": ["lessons/zh/", "lessons/s(?!0[1-3])", DOCS],
}
REFERENCES = [["docs/command-line/"], ["docs/api/", "docs/(?!figures|command-line)"]]
Entry = dict[str, Any]


def write() -> None:
    index = json.loads((SITE / "search.json").read_text("utf-8"))
    for file, pages in PAGES.items():
        items = _in_order(index["items"], pages)
        lessons = _in_order(items, [r"lessons/(zh/)?s\d"])
        # A script's name gives its lesson's subject: "tools" for s02_tools.
        tops = [item for item in lessons if item["level"] == 1]
        subjects = [_entry(" ".join(top["location"][:-1].split("_")[1:]), top) for top in tops]
        # The list of all the code answers only for a file that no lesson names.
        taught = _names(_in_order(index["items"], ["source/"])) | _names(lessons)
        titles = [subject["title"] for subject in subjects]
        named = [entry for name, entry in taught.items() if name.lower() not in titles]
        for reference in REFERENCES:
            named += _names(_in_order(items, reference)).values()
        named.sort(key=lambda entry: entry["text"].index(" "))  # The shorter name wins a tie.
        text = json.dumps(index | {"items": subjects + items + named}, ensure_ascii=False)
        (SITE / file).write_text(text, "utf-8")


def _in_order(items: list[Entry], patterns: list[str]) -> list[Entry]:
    found = (item for each in patterns for item in items if re.match(each, item["location"]))
    return list({item["location"]: item for item in found}.values())


def _names(sections: list[Entry]) -> dict[str, Entry]:
    """Point each name at the first section that has it in code type."""
    entries: dict[str, Entry] = {}
    for section in sections:
        code = " ".join(re.findall(r"<code>([^<]+)", section["text"]))
        for word in re.findall(r"[\w-]+(?:\.(?:md|py|toml|txt|jsonl?)\b)?", code):
            if NAME.search(word) or word[:2] == "--" or word in vars(promptsteps)["__all__"]:
                entries.setdefault(word, _entry(word, section))
    return entries


def _entry(words: str, section: Entry) -> Entry:
    # In a heading, `prompt_mode` would be found by "prompt" ahead of the lessons on prompts.
    title = "" if NAME.search(words) else words
    text = f"{words} · {section['path'][-1]}"
    return section | {"level": 2, "title": title, "path": [], "text": text}
