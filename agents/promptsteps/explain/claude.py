"""Claude Code's rules, after code.claude.com/docs/en/memory and, for AGENTS.md,
anthropics/claude-code `mods/agents-md/README.md`.
"""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from promptsteps.explain import (
    Fate,
    ignored,
    is_file,
    owner,
    read,
    real,
    sent_first,
    short_name,
)
from promptsteps.files import project_root
from promptsteps.prompt.imports import MEANT_AS_PATH, mentions

NAME = "Claude Code"
ASSUMES = (
    "Claude Code 2.1.277 as documented, with default settings and outside imports approved. "
    "Auto memory is left out. The order of CLAUDE.md, .claude/CLAUDE.md and rules is unknown."
)

_MANAGED = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}.get(sys.platform, "/etc/claude-code")
_OWN = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"]
_FALLBACK = ["AGENTS.md", ".claude/AGENTS.md"]
_CAP = 4 * 1024 * 1024
_HOPS = 4
_FRONT_MATTER = re.compile(r"\A---[ \t]*\r?\n(.*?)^---[ \t\r]*$\n?", re.M | re.S)
_PATHS = re.compile(r"^paths:(.*(?:\n[ \t-].*)*)", re.M)
_FENCE_OR_COMMENT = re.compile(r"(^ *(```|~~~).*?^ *\2)|^ {0,3}<!--.*?-->[ \t\r]*\n?", re.M | re.S)


def fates(start: Path, found: Sequence[Path]) -> list[Fate]:
    root, home = project_root(start), Path.home() / ".claude"
    above = [*reversed(start.parents), start]
    own = [path for folder in above for path in _own(folder) if path.parent != home]

    entries = [
        Fate(Path(_MANAGED, "CLAUDE.md"), "loaded", "your organization's file"),
        *(
            Fate(path, "loaded", "your own file, for every project")
            for path in [home / "CLAUDE.md", *_rules(home)]
        ),
    ]
    for folder in above:
        where = "the starting folder" if folder == start else "a folder above the start"
        entries += [Fate(path, "loaded", f"in {where}") for path in _files(folder, not own)]
    for folder in sorted({owner(path) for path in found}):
        if start in folder.parents:
            reason = f"when a file under {short_name(folder, root)}/ is read"
            paths = _files(folder, not own and not _own(folder))
            entries += [Fate(path, "on demand", reason) for path in paths]

    # A rule with `paths:` waits its turn, or it would claim an import that another file loads.
    entries = [_scoped(entry) for entry in entries if is_file(entry.path)]
    entries.sort(key=lambda entry: entry.fate != "loaded")
    seen: dict[Path, Path] = {}
    rows = [row for entry in entries for row in _load(entry, root, seen)]
    return sent_first(rows + [ignored(p, _why_not(p, start, root, own, seen)) for p in found])


def _own(folder: Path) -> list[Path]:
    return [folder / name for name in _OWN if is_file(folder / name)]


def _files(folder: Path, fall_back: bool) -> list[Path]:
    *shared, local = (folder / name for name in _OWN)
    fallback = [folder / name for name in _FALLBACK if fall_back]
    return [*shared, *fallback, *_rules(folder / ".claude"), local]


def _rules(settings: Path) -> list[Path]:
    rules, visited = [], set()
    for folder, below, names in os.walk(settings / "rules", followlinks=True):
        if real(Path(folder)) in visited:  # A loop of links.
            below.clear()
            continue
        visited.add(real(Path(folder)))
        rules += [Path(folder, name) for name in names if name.endswith(".md")]
    return sorted(rules)


def _is_rule(path: Path) -> bool:
    return "/.claude/rules/" in path.as_posix()


def _scoped(entry: Fate) -> Fate:
    front = _is_rule(entry.path) and _FRONT_MATTER.match(read(entry.path)[0])
    if not (front and (paths := _PATHS.search(front[1]))):
        return entry
    globs = [re.sub(r"^- +|^\[|\]$|[\"']", "", line.strip()) for line in paths[1].splitlines()]
    if not any(globs):
        return entry
    reason = f"when a file that matches {', '.join(filter(None, globs))} is read"
    return Fate(entry.path, "on demand", reason)


def _load(entry: Fate, root: Path, seen: dict[Path, Path], hops: int = 0) -> Iterator[Fate]:
    """Yield a file and then its imports, which share its fate."""
    path = entry.path
    if real(path) in seen:
        return
    if path.stat().st_size > _CAP:
        yield Fate(path, "ignored", "Claude Code skips a file over 4 MiB: split it")
        return
    whole, problem = read(path)
    text = _FRONT_MATTER.sub("", whole) if _is_rule(path) else whole
    text = _FENCE_OR_COMMENT.sub(lambda match: match[1] or "", text)
    if not text.strip():
        blank = "it holds only comments or front matter" if whole.strip() else "it is blank"
        yield Fate(path, "ignored", problem or blank)
        return
    seen[real(path)] = path
    yield entry._replace(text=text)

    for name in mentions(text):
        named = Path.home() / name[2:] if name.startswith("~/") else path.parent / name
        target = Path(os.path.normpath(named))
        reason = f"imported by {short_name(path, root)}, line {_line(name, whole)}"
        if not is_file(target):
            if MEANT_AS_PATH.fullmatch(name):
                yield Fate(target, "ignored", f"{reason}, but there is no such file: fix the path")
        elif hops == _HOPS:
            yield ignored(target, f"{reason}, past the limit of {_HOPS} hops: import it sooner")
        else:
            yield from _load(Fate(target, entry.fate, reason), root, seen, hops + 1)


def _line(name: str, text: str) -> int:
    """Find the line that imports `name`, which may not be the first to show it."""
    lines = text.split("\n")
    numbers = [n for n, line in enumerate(lines, 1) if "@" in line and name in mentions(line)]
    return next((n for n in numbers if name in mentions("\n".join(lines[:n]))), 1)


def _why_not(path: Path, start: Path, root: Path, own: list[Path], seen: dict[Path, Path]) -> str:
    folder = owner(path)
    if twin := seen.get(real(path)):
        return f"the same file as {short_name(twin, root)}, which is read"
    if _is_rule(path) and path.suffix != ".md":
        return "Claude Code reads only rules that end in .md: rename it"
    if path.name not in _OWN + _FALLBACK and not _is_rule(path):
        return "Claude Code doesn't look for this file: import it from a CLAUDE.md"
    if folder not in start.parents and not folder.is_relative_to(start):
        return (
            f"neither above nor below the start: start Claude Code in {short_name(folder, root)}/"
        )
    if path.name == "AGENTS.md" and (rivals := _own(folder) or own):
        if beside := _own(folder):
            name = Path(os.path.relpath(path, beside[0].parent)).as_posix()
            fix = f"add `@{name}` to it"
        else:
            fix = "put `@AGENTS.md` in a CLAUDE.md beside this file"
        return f"Claude Code skips AGENTS.md when there is a {short_name(rivals[0], root)}: {fix}"
    return "Claude Code doesn't look for it here: move it up a folder"
