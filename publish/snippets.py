"""What a page's cog blocks can generate from the source. Run `cog -r @publish/pages.txt`."""

import re
import textwrap
from pathlib import Path

import cog

from places import ROOT, relative, words
from promptsteps.tooling.tutor import course, diffs

PARTS = {"core": [1, 2, 3], "depth": [*range(4, 12), 13], "appendix": [12, 14, 15]}
CHINESE_IDEAS = {
    "s01": "智能体就是围绕一次 API 调用的循环，它的系统提示词就是一个字符串。",
    "s02": "注册表把普通函数变成工具，再加新工具也不用改循环。",
    "s03": "每次提问，都根据此时此地的实际情况组装系统提示词。",
}


def code(where: str, *names: str) -> None:
    """Quote functions, classes or `Class.method`s from a lesson or a file, or else all of it."""
    path = _find(where)
    source = path.read_text("utf-8")
    parts = [diffs.definition(source, name) for name in names] or [source]
    caption(path, diffs.span(source, names[0]).start + 1 if names else 0)
    _fence(_language(path), "\n\n\n".join(parts))


def lines(where: str, first: str, last: str = "") -> None:
    """Quote from the one line that holds `first` to the next that holds `last`."""
    path = _find(where)
    source = path.read_text("utf-8").splitlines()
    [start] = [number for number, line in enumerate(source) if first in line]
    end = next(n for n in range(start, len(source)) if re.search(_ending(last), source[n]))
    caption(path, start + 1)
    _fence(_language(path), textwrap.dedent("\n".join(source[start : end + 1])))


def _ending(last: str) -> str:
    """A lone bracket means the line that only closes one."""
    return rf"^\s*{re.escape(last)}$" if last in (")", "]", "}") else re.escape(last)


def _find(where: str) -> Path:
    """Accept a lesson such as `s03`, or a path from the root or from the package."""
    if "." not in where:
        return course.find_lesson(where)
    return ROOT / where if (ROOT / where).exists() else course.PACKAGE / where


def _language(path: Path) -> str:
    return {".py": "python", ".md": "markdown"}.get(path.suffix, path.suffix[1:])


def paste(*modules: str) -> None:
    """Copy code from `support/` into agent.py: all but a module's imports, or one `module:name`."""
    pieces = []
    for module, _, name in (each.partition(":") for each in modules):
        source = (course.PACKAGE / f"support/{module}.py").read_text("utf-8")
        *_, last_import = re.finditer(r"(?m)^(from|import) .*", source)
        pieces.append(diffs.definition(source, name) if name else source[last_import.end() :])
    pasted = "\n\n\n".join(piece.strip() for piece in pieces)
    cog.outl(pasted.replace("InputError", "AgentError") + "\n\n")


def diff(old: str, new: str) -> None:
    title = words(_page())["whole_diff"].format(old=old, new=new)
    cog.outl(f'<details markdown="1">\n<summary>{title}</summary>\n')
    _fence("diff", diffs.code_diff(course.find_lesson(old), course.find_lesson(new)))
    cog.outl("\n</details>")


def lesson_table(part: str, folder: str = "") -> None:
    rows = {s: course.summary(s) for s in course.lessons() if int(s.stem[1:3]) in PARTS[part]}
    _table("Lesson | The one idea | Lines to read", rows, folder)


def chinese_table() -> None:
    rows = {course.find_lesson(name): idea for name, idea in CHINESE_IDEAS.items()}
    _table("课程 | 核心思想 | 要读的行数", rows)


def _table(heading: str, summaries: dict[Path, str], folder: str = "") -> None:
    cog.outl(f"| {heading} |\n|---|---|--:|")
    for script, summary in summaries.items():
        cog.outl(f"| [{script.stem}]({folder}{script.stem}.md) | {summary} | {_lines(script)} |")


def _lines(script: Path) -> int:
    """Count a script's lines, and those of the package that its page teaches."""
    taught = [code for names in diffs.idea(script).values() for code in names.values()]
    return len(script.read_bytes().splitlines()) + sum(len(code.splitlines()) for code in taught)


def caption(file: Path, line: int = 0) -> None:
    name = file.relative_to(ROOT).as_posix()
    cog.outl(f"[`{name}`]({relative(name, _page())}{f'#L{line}' if line else ''})\n")


def _page() -> str:
    return Path(cog.inFile).resolve().relative_to(ROOT).as_posix()


def _fence(language: str, text: str) -> None:
    fence = "````" if "```" in text else "```"
    cog.outl(f"{fence}{language}\n{text.rstrip()}\n{fence}")
