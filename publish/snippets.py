"""What a page's cog blocks can generate from the source. Run `cog -r @publish/pages.txt`."""

import ast
import textwrap
from pathlib import Path

import cog

from promptsteps import course

ROOT = Path(__file__).resolve().parents[1]
CHINESE_IDEAS = {
    "s01": "智能体就是围绕一次 API 调用的循环，它的系统提示词就是一个字符串。",
    "s02": "注册表把普通函数变成工具，再加新工具也不用改循环。",
    "s03": "每次提问，都根据此时此地的实际情况组装系统提示词。",
}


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
    ideas = {s: course.summary(s) for s in course.lessons() if first <= s.stem[:3] <= last}
    _table("Lesson | The one idea | Lines", ideas, folder)


def chinese_table() -> None:
    ideas = {course.find_lesson(name): idea for name, idea in CHINESE_IDEAS.items()}
    _table("课程 | 核心思想 | 行数", ideas)


def size_table() -> None:
    steps = {script: "+{}/-{}".format(*size) for script, size in course.step_sizes().items()}
    cog.outl("| Lesson | Lines | Step |\n|---|--:|--:|")
    for script in course.lessons():
        cog.outl(f"| {script.stem} | {course.length(script)} | {steps.get(script, '')} |")


def _table(heading: str, ideas: dict[Path, str], folder: str = "") -> None:
    cog.outl(f"| {heading} |\n|---|---|--:|")
    for script, idea in ideas.items():
        link = f"[{script.stem}]({folder}{script.stem}.md)"
        cog.outl(f"| {link} | {idea} | {course.length(script)} |")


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
