"""A highlighted page for each file that a lesson teaches, imports or hands out."""

import posixpath
from itertools import groupby
from pathlib import Path

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_for_filename

from places import PAGES, ROOT, names, relative, save, words
from promptsteps.tooling.tutor import course, diffs

PACKAGE = "agents/promptsteps/"
SCRIPTS = names("agents/*.py")
MODULES = [name for name in names(f"{PACKAGE}**/*.py") if not name.endswith("_checks.py")]
OTHERS = names(f"{PACKAGE}**/*.md", "public/*.py", "public/ex*/*.py", "public/code/skills/*/*")
OTHERS += names("public/examples/refunds/*", "public/examples/full_size/*")
SOURCES = [name for name in SCRIPTS + MODULES + OTHERS if (ROOT / name).stat().st_size]


def page_of(name: str) -> str:
    return f"source/{name}.md"


def text_of(name: str) -> str:
    if name.startswith("public/exercises/"):  # The checkout's file holds the solution.
        return course.given(Path(name).stem)
    return (ROOT / name).read_text("utf-8")


def download_line(name: str, page: str) -> str:
    """Link to a file itself, and say what else it needs."""
    chinese = "zh/" if "/zh/" in page else ""
    link = (
        f'[{words(page)["download"]} `{Path(name).name}`]({relative(name, page)}){{ download="" }}'
    )
    if "from promptsteps" not in text_of(name):
        return link
    return link + str(words(page)["needs"]).format(
        course=relative(f"lessons/{chinese}index.md", page) + "#install",
        agent=relative(page_of("public/agent.py"), page),
    )


def write() -> None:
    for name in SOURCES:
        save(PAGES / page_of(name), _page(name))
    index = "# All the code\n\nThe scripts, the package that they import, and files to take away.\n"
    for folder, files in groupby(sorted(SOURCES, key=posixpath.split), posixpath.dirname):
        links = " · ".join(f"[`{Path(name).name}`]({name}.md)" for name in files)
        index += f"\n`{folder}/`\n\n- {links}\n"
    save(PAGES / "source/index.md", index)


def _page(name: str) -> str:
    page = page_of(name)
    links = [f"[All the code]({relative('source/index.md', page)})"]
    for lesson in (script.stem for script in course.lessons()):
        modules = [f"{PACKAGE}{module}.py" for module in diffs.IDEAS.get(lesson[:3], {})]
        if Path(name).name.startswith(lesson[:4]) or name in modules:
            links.append(f"[Lesson {lesson[:3]}]({relative(f'lessons/{lesson}.md', page)})")
            for chinese in names(f"lessons/zh/{lesson}.md"):
                links.append(f"[{lesson[:3]} 中文版]({relative(chinese, page)})")
    if name.endswith(".py") and not name.startswith(PACKAGE):
        links.append(download_line(name, page))
    formatter = HtmlFormatter(cssclass="highlight source", linespans="L", wrapcode=True)
    code = highlight(text_of(name), get_lexer_for_filename(name), formatter)
    return f"# `{Path(name).name}`\n\n`{name}` · {' · '.join(links)}\n{{ .byline }}\n\n{code}"
