"""Write what the search reads, and put its button on every page. public/search.js ranks."""

import json
import re
import sys
import tomllib
from collections.abc import Iterator
from html import escape
from typing import Any

from bs4 import BeautifulSoup, Tag

from mentions import REFERENCE
from places import ROOT, SITE, from_npm, relative, save, url, words
from source_pages import SOURCES, page_of, text_of

FOLDER = SITE / "search"
LIBRARIES = {
    "minisearch@7.2.0": {"dist/es/index.js": "minisearch.js", "LICENSE.txt": "minisearch.txt"},
    "@orama/stemmers@3.1.18": {"dist/en.js": "stemmer.js", "LICENSE.md": "orama.txt"},
    "@orama/stopwords@3.1.18": {"dist/en.js": "stopwords.js", "dist/zh.js": "stopwords.zh.js"},
}
NAME = re.compile(r"[\w.-]*\.(?:md|py|toml|txt|jsonl?|env)\b|[\w-]+")
API = "docs/api"
# A name leads to the first section that has it, in each of these groups of pages. Before those
# comes a section that has the name of a Python file, or an option, in its heading.
HOMES = [r"lessons/s\d", r"lessons/zh/s\d", "source/", "docs/command-line", API, "docs/[^c]"]
SIGNPOSTS = "#i-want-to"  # This section only links to others.
TRANSLATORS_NOTE = "由模型译自"


def write(pages: list[str]) -> None:
    sections = [section for page in pages for section in _sections(url(page))]
    sections += [_source_page(name) for name in sorted(SOURCES, key=len) if name.endswith(".py")]
    sections += _option_rows()
    asked = tomllib.loads((ROOT / "publish/search_words.toml").read_text("utf-8"))
    places = [section["page"] + section["anchor"] for section in sections]
    if unknown := asked.keys() - places:
        sys.exit(f"search_words.toml names {min(unknown)}, which is no page or section.")
    if missing := {url(page) for page in pages} - asked.keys():
        sys.exit(f"Add the words that should find {min(missing)} to search_words.toml.")
    names: dict[str, dict[str, int]] = {}
    for number, section in enumerate(sections):
        section["asked"] = re.findall(r"[^;\s][^;\n]*", asked.get(places[number], ""))
        home = next((each for each in HOMES if re.match(each, section["page"])), "")
        for name in NAME.findall(section.pop("code")):
            if home:
                names.setdefault(name, {}).setdefault(home, number)
            if re.search(r"^-|\.py$", name) and name in section["heading"].split():
                names.setdefault(name, {}).setdefault("heading", number)
    # A plain word, such as `install`, is a name only if the API has it.
    names = {n: found for n, found in names.items() if re.search("[-._A-Z]", n) or API in found}
    order = ["heading", *HOMES]
    homes = {name: [found[h] for h in order if h in found] for name, found in names.items()}
    save(FOLDER / "index.json", json.dumps({"sections": sections, "names": homes}))
    for package, files in LIBRARIES.items():
        from_npm(package, {name: FOLDER / target for name, target in files.items()})
    for file in SITE.rglob("index.html"):
        page = file.relative_to(SITE).as_posix()
        labels = escape(json.dumps(words(page)["search"]))
        script = f'<script id="search-script" type="module" data-words="{labels}" '
        script += f'src="{relative("public/search.js", page)}"></script>'
        save(file, file.read_text("utf-8").replace("</body>", f"{script}</body>"))


def _source_page(name: str) -> dict[str, Any]:
    """Describe a file's own page by the file's first line. Only the file's name finds it."""
    text = text_of(name).partition("\n")[0].strip('"')
    place = {"page": url(page_of(name)), "anchor": ""}
    return place | {"title": name, "heading": name, "text": text, "code": name}


def _option_rows() -> Iterator[dict[str, Any]]:
    """Describe each option's row in the reference. Only the option's name finds it."""
    page = url(REFERENCE)
    soup = BeautifulSoup((SITE / page / "index.html").read_text("utf-8"), "html.parser")
    [title] = soup.select("article h1")
    for row in soup.select("tr"):
        text = " ".join(row.select("td, th")[-1].text.split())
        for option in (str(each["id"]) for each in row.select("span[id^='-']")):
            place = {"page": page, "anchor": f"#{option}", "title": title.text.rstrip("¶")}
            yield place | {"heading": option, "text": text, "code": option}


def _sections(page: str) -> Iterator[dict[str, Any]]:
    """Yield each heading with the prose below it, and the code. A diff's old lines are left out."""
    html = (SITE / page / "index.html").read_text("utf-8")
    [article] = BeautifulSoup(html, "html.parser").select("article")
    for junk in article.select(".headerlink, #play, .gd, summary, .byline a:not([download])"):
        junk.decompose()
    parts: list[list[Tag]] = []
    [title] = article.select("h1")
    for tag in [title, *title.find_next_siblings()]:
        parts += [[]] if re.fullmatch("h[1-3]", tag.name) else []
        parts[-1] += [tag]
    if re.search(r"/s\d\d_", page):  # A lesson opens with its problem, so the two are one section.
        parts[:2] = [[title, *parts[0][1:2], *parts[1][1:]]]
    for heading, *body in parts:
        code = " ".join(each.text for tag in [heading, *body] for each in tag.select("code"))
        for block in (block for tag in body for block in tag.select("pre")):
            block.decompose()
        body = [
            tag for tag in body if not {"byline", "caption"} & {*tag.get_attribute_list("class")}
        ]
        body = [tag for tag in body if TRANSLATORS_NOTE not in tag.text]
        # Keep each paragraph, item and row on a line of its own, so that no excerpt spans two.
        units = [each for tag in body for each in tag.select("li, tbody tr, p") or [tag]]
        text = "\n".join(" ".join(each.text.split()) for each in units)
        place = {"page": page, "anchor": "" if heading is title else f"#{heading['id']}"}
        if place["anchor"] != SIGNPOSTS:
            yield place | {"title": title.text, "heading": heading.text, "text": text, "code": code}
