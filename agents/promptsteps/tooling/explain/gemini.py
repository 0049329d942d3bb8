"""Gemini CLI's rules, after its `memoryDiscovery.ts` and the real program."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from promptsteps.tooling.explain.repairs import broken_import, hidden_import, to_paste
from promptsteps.tooling.explain.status import (
    FileStatus,
    Repair,
    above_root,
    as_sent,
    from_root,
    ignored,
    is_file,
    read,
    read_settings,
    real,
    sent_first,
    setting,
    short_name,
    wrong_name,
)

NAME = "Gemini CLI"
VERSION = "Gemini CLI 0.72.0"
ASSUMES = (
    f"{VERSION}, in a trusted folder. Extensions, private memory and system settings are "
    "left out. An import is sent inside the file that names it, each time, but is listed once."
)
OWN_FILES = ("GEMINI.md", ".gemini/settings.json", ".gemini/commands", ".geminiignore")

_DEFAULT = "GEMINI.md"
_DEPTH = 5
_CODE_OR_IMPORT = re.compile(r"(`+).*?\1|(?<![^ \t\r\n])@([./A-Za-z][^ \t\r\n]*)", re.S)
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.S)


def statuses(start: Path, root: Path, found: list[Path], home: Path | None) -> list[FileStatus]:
    rows, names, markers = list[FileStatus](), [_DEFAULT], [".git"]
    clone = None if home else root
    home = home and Path(os.getenv("GEMINI_CLI_HOME") or home).absolute()
    for folder in filter(None, [home, start]):  # It reads no settings from the folders between.
        settings, faults = read_settings(folder / ".gemini/settings.json", _parse, stops=True)
        rows += faults
        if (chosen := setting(settings, "context", "fileName")) is not None:
            names = [*chosen, _DEFAULT]
        if (chosen := setting(settings, "context", "memoryBoundaryMarkers")) is not None:
            markers = chosen

    mine = [home / ".gemini" / name for name in names] if home else []
    entries = [FileStatus(path, "loaded", "your own file, for every project") for path in mine]
    folders = from_root(start, markers, clone)
    # Of two links to one file, the one nearer the root counts. Paths are then sorted as text.
    unique = {real(f / name): f / name for f in folders[::-1] for name in names[::-1]}
    for path in sorted(unique.values(), key=str):
        where = "the starting folder" if path.parent == start else "a folder above the start"
        by = "" if path.name == _DEFAULT else ", and named in context.fileName"
        entries.append(FileStatus(path, "loaded", f"in {where}{by}"))
    for path in found:
        if path.name in names and start in path.parent.parents:
            when = f"when a tool touches a path under {short_name(path.parent, root)}/"
            entries.append(FileStatus(path, "on demand", when))

    for entry in entries:
        if os.path.lexists(entry.path):
            rows += _load(entry, root, from_root(entry.path.parent, markers, clone)[0], {})
    seen = {real(row.path): row.path for row in rows if row.status != "ignored"}
    others = [ignored(path, _why_not(path, folders[0], seen, names, markers)) for path in found]
    return sent_first(rows + others)


def read_agents_md(root: Path, cause: str) -> Repair:
    """Return the one setting that brings in the AGENTS.md of every folder."""
    file = root / ".gemini/settings.json"
    chosen = setting(read_settings(file, _parse, stops=True)[0], "context", "fileName")
    names = list(dict.fromkeys([*(chosen or [_DEFAULT]), "AGENTS.md"]))
    in_words = "Add AGENTS.md to its context.fileName."
    if is_file(file):
        advice = "Keep its other settings, and set context.fileName to this:"
        return to_paste(file, cause, advice, json.dumps(names), in_words, root)
    whole = json.dumps({"context": {"fileName": names}})
    advice = "Create .gemini/settings.json with this line:"
    return to_paste(file, cause, advice, whole, in_words, root)


def can_import(line: str, name: str) -> bool:
    return any((match[2] or "").endswith(name) for match in _CODE_OR_IMPORT.finditer(line))


def _parse(text: str) -> object:
    return json.loads(_STRING_OR_COMMENT.sub(lambda match: match[1] or "", text))


def _load(
    row: FileStatus, root: Path, project: Path, depths: dict[Path, int], depth: int = 0
) -> Iterator[FileStatus]:
    """Yield a file and then its imports. `depths` keeps a file from being followed in a circle."""
    if depths.get(row.path, _DEPTH + 1) <= depth:
        return
    depths[row.path] = depth
    text, problem = read(row.path)
    if not text.strip():
        yield FileStatus(row.path, "ignored", problem or "it is blank", lost=bool(problem))
        return
    yield as_sent(row, text)
    yield from hidden_import(row.path, root)
    line, counted = 1, 0
    for match in filter(lambda match: match[2], _CODE_OR_IMPORT.finditer(text)):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        target = Path(os.path.normpath(row.path.parent / match[2]))
        reason = f"imported by {short_name(row.path, root)}, line {line}"
        if not is_file(target):
            yield from broken_import(row.path, line, match[2], target, root)
        elif not real(target).is_relative_to(real(project)):
            reason += ", but outside the project: import a copy that is inside it"
            yield FileStatus(target, "ignored", reason, lost=True)
        elif depth < _DEPTH:
            yield from _load(
                FileStatus(target, row.status, reason), root, project, depths, depth + 1
            )
        elif target not in depths:
            yield ignored(target, f"{reason}, past {_DEPTH} levels: import it sooner")


def _why_not(
    path: Path, root: Path, seen: dict[Path, Path], names: list[str], markers: list[str]
) -> str:
    if twin := seen.get(real(path)):
        return f"the same file as {short_name(twin, root)}, which is read"
    if path.parent in root.parents:
        return above_root(NAME, root, markers)
    if path.name in names:
        where = short_name(path.parent, root)
        return f"outside the folders that Gemini CLI reads from here: start it in {where}/"
    folder = root  # The nearest folder that isn't some tool's own, such as .github.
    for part in path.parent.relative_to(root).parts if root in path.parents else []:
        if part.startswith("."):
            break
        folder /= part
    name = Path(os.path.relpath(path, folder)).as_posix()
    fix = f"add the line @./{name} to {short_name(folder / _DEFAULT, root)}"
    if not can_import(f"@./{name}", name):
        fix = "to import this file, rename it so that its path has no spaces"
    return wrong_name(path, f"Gemini CLI reads only {' and '.join(dict.fromkeys(names))}", fix)
