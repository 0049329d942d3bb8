"""What `promptsteps diff` shows: the change from one lesson to another, in titled pieces."""

import ast
import difflib
import subprocess
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from promptsteps import course
from promptsteps.course import ideas
from promptsteps.errors import InputError
from promptsteps.lazy import typed_imports

MAX_LINES = 160
Piece = tuple[str, str]


def brief(old: Path, new: Path, workspace: str) -> list[Piece]:
    """Return the script's change, the idea's code, and as much of the prompt's change as fits."""
    taught = [script for script in course.lessons() if old < script <= new]
    pieces = [("The code", _script_diff(old, new, taught))]
    for script in taught:
        if script.name >= "s06":  # From here a script is only wiring.
            pieces += _idea(script)
    prompt = _prompt_diff(old, new, workspace).splitlines()
    # A title takes a line, and so does the gap above it.
    room = max(MAX_LINES - sum(text.count("\n") + 3 for _, text in pieces) - 1, 4)
    if len(taught) == 1 and len(prompt) > room:
        prompt[room - 1 :] = [f"... and {len(prompt) - room + 1} more lines, which --all shows"]
    return [*pieces, ("The system prompt", "\n".join(prompt))]


def whole(old: Path, new: Path, workspace: str) -> list[Piece]:
    pieces = [("The code", code_diff(old, new))]
    new_modules = _modules(new, set()) - _modules(old, set())
    for module in sorted(new_modules) if new.name >= "s07" else []:
        name = module.relative_to(course.PACKAGE.parent).as_posix()
        added = _diff("", module.read_text("utf-8"), "/dev/null", name)
        pieces.append(("A new module", added))
    return [*pieces, ("The system prompt", _prompt_diff(old, new, workspace))]


def code_diff(old: Path, new: Path) -> str:
    return _diff(old.read_text("utf-8"), new.read_text("utf-8"), old.name, new.name)


def _script_diff(old: Path, new: Path, taught: list[Path]) -> str:
    """Diff two scripts. Code that only moves into the package gets one line, not a deletion."""
    source, notes = old.read_text("utf-8"), []
    for script in taught:
        for name, file in ideas.MOVED.get(script.stem, {}).items():
            if f"def {name}(" in source or f"class {name}:" in source:
                lines, where = source.splitlines(), ideas.span(source, name)
                del lines[where.start : where.stop + 2]  # With the gap below it.
                source = "\n".join(lines)
                notes.append(f"{name} moves to promptsteps/{file}")
    context = 1 if new.name >= "s06" or old.name.startswith("s03") else 3
    diff = _diff(source, new.read_text("utf-8"), old.name, new.name, context)
    return "\n".join([*notes, diff])


def _idea(script: Path) -> Iterator[Piece]:
    for file, parts in groupby(ideas.parts(script), lambda part: part.file):
        names, code = zip(*((part.name, part.code) for part in parts), strict=True)
        yield f"The idea, in promptsteps/{file}: {', '.join(names)}", "\n\n".join(code)


def _prompt_diff(old: Path, new: Path, workspace: str) -> str:
    return _diff(_prompt(old, workspace), _prompt(new, workspace), old.stem, new.stem)


def _prompt(script: Path, workspace: str) -> str:
    command = [sys.executable, str(script), "--show-prompt", f"--workspace={workspace}"]
    shown = subprocess.run(command, capture_output=True, check=False)
    if shown.returncode:
        raise InputError(shown.stderr.decode().strip().removeprefix("error: "))
    return shown.stdout.decode()


def _diff(old: str, new: str, old_name: str, new_name: str, context: int = 3) -> str:
    texts = old.splitlines(), new.splitlines()
    return "\n".join(difflib.unified_diff(*texts, old_name, new_name, n=context, lineterm=""))


def _modules(file: Path, found: set[Path]) -> set[Path]:
    """Add to `found` each file of the package that `file` imports, directly or through another."""
    public = typed_imports(course.PACKAGE / "__init__.py")
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("promptsteps"):
            homes = [public.get(each.name, f"promptsteps.{each.name}") for each in node.names]
            for home in homes if node.module == "promptsteps" else [str(node.module)]:
                path = course.PACKAGE.parent.joinpath(*home.split("."))
                module = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
                if module.exists() and module not in found:
                    found.add(module)
                    _modules(module, found)
    return found
