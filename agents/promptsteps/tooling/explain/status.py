"""What an agent does with one instruction file, and what the agents' modules share.

Each agent's module has `NAME`, `ASSUMES` (the version described, and what is assumed), `OWN_FILES`
(those that show a repository to be set up for it, its main file first) and a function
`statuses(start, root, found, home)`. That returns a `FileStatus` for each file in `found`, and for
any other that the agent reads, such as an import. Files that are sent come first, in that order.

`--check` must say the same everywhere, so it gives no `home`. Then nothing outside `root` is read,
and `root` is taken for a git clone, though it may be a download with no `.git`.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from promptsteps.support.privacy import is_private

MAX_BYTES = 4 * 1024 * 1024
SENT = ("loaded", "cut")
RANK = {"loaded": 0, "cut": 0, "on demand": 1, "ignored": 2}
is_file = os.path.isfile  # Unlike Path.is_file, this doesn't raise in a locked folder.


class Repair(NamedTuple):
    file: Path  # The file to edit.
    advice: str  # What is wrong, and what to do.
    paste: str = ""  # The line, or the command, that does it.
    rank: int = 0  # Of an agent's missed files, repair the lowest first: the rest may follow.


class FileStatus(NamedTuple):
    path: Path  # Absolute, as the agent names it: a link is not followed.
    status: Literal["loaded", "cut", "on demand", "ignored"]
    reason: str
    text: str = ""  # What is sent. For a file that isn't, what it holds, if it can be read.
    lost: bool = False  # Rules that were meant for this agent fail to reach it, by accident.
    stops: bool = False  # The agent refuses to answer because of this file.
    needs_approval: bool = False  # The agent asks its user once, and from then on sends the file.
    repair: Repair | None = None  # How to mend a loss, if the reason doesn't say.


def holds_secrets(path: Path) -> bool:
    """Judge the names below the folder that a file shares with the one that it links to."""
    target = real(path)
    return is_private(target, next((f for f in path.parents if f in target.parents), target.parent))


def read(path: Path) -> tuple[str, str]:
    """Read a file as the agents do, as UTF-8 with replacements. Return its text, or why not."""
    if holds_secrets(path):
        return "", f"not read here: {real(path).name} may hold secrets"
    return read_any(path)


def read_any(path: Path) -> tuple[str, str]:
    try:
        if not path.exists():
            broken = "it is a broken link: point it at a file, or delete it"
            return "", broken if path.is_symlink() else "there is no such file"
        if not path.is_file():  # Opening a pipe would wait for a writer.
            return "", "it is a folder" if path.is_dir() else "it is a pipe, socket or device"
        if path.stat().st_size > MAX_BYTES:
            return "", "it is over 4 MiB"
        return path.read_bytes().decode(errors="replace"), ""
    except OSError as error:
        return "", f"it can't be read: {error.strerror}"


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links.


def owner(path: Path) -> Path:
    """Return the folder whose instructions a file holds: `api` for `api/.claude/rules/a.md`."""
    if path.parent.name == ".claude":
        return path.parent.parent
    return next((f.parent.parent for f in path.parents if f.match(".claude/rules")), path.parent)


def short_name(path: Path, root: Path) -> str:
    """Name a path from the repository's root, or else from `~`, or else in full."""
    for base, prefix in [(root, ""), (Path.home(), "~/")]:
        if path.is_relative_to(base):
            return prefix + path.relative_to(base).as_posix()
    return path.as_posix()


def ignored(path: Path, reason: str, lost: bool = False) -> FileStatus:
    text, problem = read(path)
    return FileStatus(path, "ignored", problem or reason, text, lost)


def as_sent(row: FileStatus, text: str) -> FileStatus:
    """Give a row the text that is sent. The agents decode only UTF-8, and garble the rest."""
    # Decoding gives U+FFFD for each byte that isn't UTF-8. A sound file may hold a few of its own.
    replaced = "\ufffd" in text and "\ufffd".encode() not in row.path.read_bytes()
    if replaced or "\0" in text:
        reason = "it is not UTF-8, so the agents get garbled text: save it as UTF-8"
        return row._replace(text=text, reason=reason, lost=True)
    return row._replace(text=text)


def rules_in(path: Path) -> str:
    """Return a file's lines, less comments and spacing. A file that holds only imports has none."""
    text = re.sub(r"(?s)\A\ufeff|<!--.*?-->", " ", read(path)[0])
    if all(word.startswith("@") for word in text.split()):
        return ""
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())


def wrong_name(path: Path, reason: str, fix: str) -> str:
    """Give the reason why an agent skips a file of this name, with `fix` if it holds any rule."""
    points = re.fullmatch(r"\ufeff?\s*@(\S*/)?AGENTS\.md\s*", read(path)[0])
    if points or (path.is_symlink() and real(path).name == "AGENTS.md"):
        return f"{reason}. This file only points at AGENTS.md, so it loses no rule"
    return f"{reason}: {fix}"


def read_settings(
    path: Path, parse: Callable[[str], Any], stops: bool
) -> tuple[Any, list[FileStatus]]:
    """Return a settings file's contents, or a row. It quotes nothing: the file may hold keys."""
    try:
        return parse(read_any(path)[0]) if is_file(path) else {}, []
    except (ValueError, RecursionError):
        effect = "the agent refuses to start" if stops else "its settings don't apply"
        reason = f"it can't be parsed, so {effect}: correct its syntax"
        return {}, [FileStatus(path, "ignored", reason, lost=True, stops=stops)]


def setting(settings: Any, *keys: str) -> list[str] | None:
    """Return the strings under these nested keys, or None if they are not set."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    if isinstance(settings, str):
        return [settings]
    return [each for each in settings if isinstance(each, str)] if type(settings) is list else None


def from_root(start: Path, markers: list[str], clone: Path | None) -> list[Path]:
    """Return the folders from the nearest that holds a marker down to `start`, or `start` alone."""

    def holds(folder: Path, marker: str) -> bool:
        return (folder, marker) == (clone, ".git") or os.path.lexists(folder / marker)

    upward = [start, *start.parents]
    roots = (n for n, f in enumerate(upward) if any(holds(f, marker) for marker in markers))
    return upward[next(roots, 0) :: -1]


def above_root(agent: str, root: Path, markers: list[str]) -> str:
    cause = next((f"holds {m}" for m in markers if os.path.lexists(root / m)), "is where it starts")
    return f"{agent} looks no higher than {root}, which {cause}"


def sent_first(rows: list[FileStatus]) -> list[FileStatus]:
    """Keep the best status of each file, with those that are sent first and in order."""
    best: dict[Path, FileStatus] = {}

    def rank(row: FileStatus) -> tuple[int, bool]:
        # If a file is ignored for two reasons, prefer the reason that the user can act on.
        return RANK[row.status], row.status == "ignored" and not (row.repair or row.needs_approval)

    for row in sorted(rows, key=rank):
        best.setdefault(row.path, row)
    return list(best.values())
