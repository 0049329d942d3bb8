"""Build the course's site into site/. A broken link fails the build."""

import posixpath
import re
import shutil
import subprocess
import sys
from pathlib import Path

import downloads
import mentions
import search
import source_pages
from places import PAGES, ROOT, SITE, names, relative, save, words
from playground import assemble

PAGE_PATTERNS = "lessons/**/*.md", "docs/*.md", "CHANGELOG.md"
MARKDOWN = {"index.md": "README.md"} | {n: n for n in names(*PAGE_PATTERNS)}
COG_MARKER = re.compile(r"^<!-- \[\[\[.*\]\]\] -->$", re.MULTILINE)
# What only a built site can offer takes the place of the text between these.
FRAGMENT = re.compile(r"^<!-- site: (\w+) -->$.*?^<!-- end -->$", re.DOTALL | re.MULTILINE)
FRAGMENTS = {"downloads": downloads.fragment, "playground": assemble.fragment}
FRAGMENTS["try"] = lambda page: "**[Try it in your browser](lessons/playground.md)**"


def gather() -> None:
    """Lay the pages out as they are in the checkout, so that one link works in both."""
    shutil.rmtree(PAGES, ignore_errors=True)
    downloads.write()
    assemble.write()
    source_pages.write()
    for page, source in MARKDOWN.items():
        save(PAGES / page, for_the_site(page, (ROOT / source).read_text("utf-8")))
    copy_files(PAGES, "*.md")  # Zensical would turn the tea shop's AGENTS.md into a page.


def for_the_site(page: str, text: str) -> str:
    def to_source_page(link: re.Match[str]) -> str:
        target, _, line = link[0].partition("#L")
        name = posixpath.normpath(posixpath.join(posixpath.dirname(page), target))
        if name not in source_pages.SOURCES:
            return link[0]
        return relative(source_pages.page_of(name), page) + (line and f"#L-{line}")

    text = COG_MARKER.sub("", text)  # A table needs a blank line round it.
    text = re.sub(r"(?<=\]\()[^)]+", to_source_page, text)
    text = re.sub(r"^\[`.*\)(?=\n\n```)", r"\g<0>\n{ .caption }", text, flags=re.MULTILINE)
    text = FRAGMENT.sub(lambda marker: FRAGMENTS[marker[1]](page), text)
    title, _, body = text.partition("\n")
    return f"{title}\n{byline(page)}{body}"


def byline(page: str) -> str:
    """Link to the page in the other language, and to its script."""
    links = []
    twin = page.replace("/zh/", "/") if "/zh/" in page else page.replace("/", "/zh/")
    if twin != page and twin in MARKDOWN:
        links.append(f"[{words(twin)['language']}]({relative(twin, page)})")
    if (script := f"agents/{Path(page).stem}.py") in source_pages.SCRIPTS:
        links.append(source_pages.download_line(script, page))
    return f"\n{' · '.join(links)}\n{{ .byline }}\n" if links else ""


def copy_files(target: Path, *skipped: str) -> None:
    ignore = shutil.ignore_patterns(".*", "__pycache__", "agents", *skipped)
    shutil.copytree(ROOT / "public", target / "public", ignore=ignore, dirs_exist_ok=True)
    for name in names("agents/*.py", "public/exercises/*.py"):
        save(target / name, source_pages.text_of(name))


def zensical(config: str) -> None:
    command = [sys.executable, "-m", "zensical", "build", "--clean", "--strict", "-f", config]
    subprocess.run(command, cwd=ROOT, check=True)


def add_chinese_pages() -> None:
    zensical("zensical.zh.yml")
    shutil.copytree(ROOT / "build/zh/lessons/zh", SITE / "lessons/zh", dirs_exist_ok=True)


def main() -> None:
    gather()
    zensical("zensical.yml")
    add_chinese_pages()
    copy_files(SITE)
    mentions.link_pages(list(MARKDOWN))
    search.write(list(MARKDOWN))
    # The theme's 404 page links from the host's root, which may not be the site's.
    (SITE / "public/404.html").replace(SITE / "404.html")
    (SITE / ".nojekyll").touch()  # Or GitHub Pages leaves out each name that starts with "_".


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:  # The program has said why.
        sys.exit(error.returncode)
