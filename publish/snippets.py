"""What a page's cog blocks can generate from the source. Run `cog -r @publish/pages.txt`."""

import ast
import textwrap
from itertools import pairwise
from pathlib import Path

import cog

from promptsteps import course

ROOT = Path(__file__).resolve().parents[1]


def code(where: str, *names: str) -> None:
    """Quote functions, classes or `Class.method`s from a lesson or a file, or else all of it."""
    path = ROOT / where if "." in where else course.find_lesson(where)
    source = path.read_text("utf-8")
    parts = [_definition(source, name) for name in names] or [source]
    language = {".py": "python", ".md": "markdown"}.get(path.suffix, path.suffix[1:])
    _fence(language, "\n\n\n".join(parts))


def diff(old: str, new: str) -> None:
    _fence("diff", course.code_diff(course.find_lesson(old), course.find_lesson(new)))


def lesson_table(first: str, last: str, folder: str = "") -> None:
    """List lessons with their idea, their length and the size of the step that leads to them."""
    cog.outl("| Lesson | The one idea | Lines | Step |\n|---|---|--:|--:|")
    for old, new in pairwise([None, *course.lessons()]):
        if new and first <= new.stem[:3] <= last:
            link = f"[{new.stem}]({folder}{new.stem}.md)"
            lines = len(new.read_bytes().splitlines())
            cog.outl(f"| {link} | {course.summary(new)} | {lines} | {_step(old, new)} |")


def _step(old: Path | None, new: Path) -> str:
    if old is None:
        return ""
    signs = [line[:1] for line in course.code_diff(old, new).splitlines()[2:]]
    return f"+{signs.count('+')}/-{signs.count('-')}"


def _definition(source: str, dotted_name: str) -> str:
    body = ast.parse(source).body
    for name in dotted_name.split("."):
        node = {n.name: n for n in body if isinstance(n, ast.FunctionDef | ast.ClassDef)}[name]
        body = node.body
    first = min(each.lineno for each in [node, *node.decorator_list])
    return textwrap.dedent("\n".join(source.splitlines()[first - 1 : node.end_lineno]))


def _fence(language: str, text: str) -> None:
    fence = "````" if "```" in text else "```"
    cog.outl(f"{fence}{language}\n{text.rstrip()}\n{fence}")
