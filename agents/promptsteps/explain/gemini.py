"""Gemini CLI's rules, after google-gemini/gemini-cli `packages/core/src/utils/`:
`memoryDiscovery.ts` and `memoryImportProcessor.ts`.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from promptsteps.explain import (
    Fate,
    ignored,
    is_file,
    read,
    real,
    sent_first,
    short_name,
    wrong_name,
)
from promptsteps.files import folders_down_to, project_root
from promptsteps.prompt.imports import MEANT_AS_PATH

NAME = "Gemini CLI"
ASSUMES = (
    "Gemini CLI's source of August 2026 (5411f11), with default settings, in a trusted folder. "
    "Extensions and private memory are left out. An import is sent inside the file that names "
    "it, each time, but is listed once, after that file."
)

_NAME = "GEMINI.md"
_DEPTH = 5
_CODE_OR_IMPORT = re.compile(r"(`+).*?\1|(?<![^ \t\r\n])@([./A-Za-z][^ \t\r\n]*)", re.S)


def fates(start: Path, found: Sequence[Path]) -> list[Fate]:
    folders = folders_down_to(start)
    root = folders[0]
    entries = [Fate(Path.home() / ".gemini" / _NAME, "loaded", "your own file, for every project")]
    # Sorted as text, so Docs/GEMINI.md comes before the root's.
    for path in sorted((folder / _NAME for folder in folders), key=str):
        where = "the starting folder" if path.parent == start else "a folder above the start"
        entries.append(Fate(path, "loaded", f"in {where}"))
    entries += [
        Fate(
            path, "on demand", f"when a tool touches a path under {short_name(path.parent, root)}/"
        )
        for path in found
        if path.name == _NAME and start in path.parent.parents
    ]
    seen: dict[Path, Path] = {}
    rows = [row for entry in entries if is_file(entry.path) for row in _load(entry, root, seen)]
    return sent_first(rows + [ignored(path, _why_not(path, root, seen)) for path in found])


def _load(entry: Fate, root: Path, seen: dict[Path, Path]) -> Iterator[Fate]:
    project = project_root(entry.path.parent)
    depths: dict[Path, int] = {}

    def visit(row: Fate, depth: int) -> Iterator[Fate]:
        """Yield a file and then its imports, which share its fate."""
        if depths.get(real(row.path), _DEPTH + 1) <= depth:
            return
        depths[real(row.path)] = depth
        text, problem = read(row.path)
        if not text.strip():
            yield Fate(row.path, "ignored", problem or "it is blank")
            return
        seen.setdefault(real(row.path), row.path)
        yield row._replace(text=text)
        for match in _CODE_OR_IMPORT.finditer(text):
            if not (name := match[2]):
                continue
            target = Path(os.path.normpath(row.path.parent / name))
            line = text.count("\n", 0, match.start()) + 1
            reason = f"imported by {short_name(row.path, root)}, line {line}"
            if not is_file(target):
                if MEANT_AS_PATH.fullmatch(bare := name.rstrip(".,;:!?)")):
                    fix = "fix the path" if bare == name else "put a space before the punctuation"
                    yield Fate(target, "ignored", f"{reason}, but there is no such file: {fix}")
            elif not real(target).is_relative_to(real(project)):
                yield Fate(target, "ignored", f"{reason}, but outside the project: copy it in")
            elif depth == _DEPTH:
                yield ignored(target, f"{reason}, past {_DEPTH} levels: import it sooner")
            else:
                yield from visit(Fate(target, row.fate, reason), depth + 1)

    if real(entry.path) not in seen:
        yield from visit(entry, 0)


def _why_not(path: Path, root: Path, seen: dict[Path, Path]) -> str:
    if twin := seen.get(real(path)):
        return f"the same file as {short_name(twin, root)}, which is read"
    if path.name == _NAME:
        where = short_name(path.parent, root)
        return f"outside the folders that Gemini CLI reads from here: start it in {where}/"
    folder = root  # The nearest folder that isn't some tool's own, such as .github.
    for part in path.parent.relative_to(root).parts if root in path.parents else []:
        if part.startswith("."):
            break
        folder /= part
    name = Path(os.path.relpath(path, folder)).as_posix()
    fix = f"add `@./{name}` to {short_name(folder / _NAME, root)}"
    return wrong_name(path, "Gemini CLI reads only GEMINI.md", fix)
