"""What other agents do with a repository's instruction files. One module holds one agent's rules.

A module has `NAME`, `ASSUMES` (the version described, and what is assumed or unknown), and
`fates(start, found)`. That returns a `Fate` for each file in `found`, and for any other that the
agent reads, such as an import or a home file. Files that are sent come first, in the order sent.
"""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from promptsteps.files import holds_secrets

MAX_BYTES = 4 * 1024 * 1024
is_file = os.path.isfile  # Unlike Path.is_file, this doesn't raise in a locked folder.


class Fate(NamedTuple):
    path: Path  # Absolute, as the agent names it: a link is not followed.
    fate: Literal["loaded", "cut", "on demand", "ignored"]
    reason: str
    text: str = ""  # What is sent. For a file that isn't, what it holds, if it can be read.


def read(path: Path) -> tuple[str, str]:
    """Read a file as the agents do, as UTF-8 with replacements. Return its text, or why not."""
    try:
        if holds_secrets(path) or holds_secrets(real(path)):
            return "", "not read here: it is or links to a .env file, which may hold secrets"
        if not path.exists():
            return "", "it is a broken link" if path.is_symlink() else "there is no such file"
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


def ignored(path: Path, reason: str) -> Fate:
    text, problem = read(path)
    return Fate(path, "ignored", problem or reason, text)


def wrong_name(path: Path, reason: str, fix: str) -> str:
    """Give the reason why an agent skips a file of this name, with `fix` if rules are lost."""
    if (words := read(path)[0].split()) and all(word.startswith("@") for word in words):
        return f"{reason}. This file only points at others, so it loses no rule"
    return f"{reason}: {fix}"


def sent_first(rows: list[Fate]) -> list[Fate]:
    """Keep the best fate of each file, with those that are sent first and in order."""
    rank = {"loaded": 0, "cut": 0, "on demand": 1, "ignored": 2}
    best: dict[Path, Fate] = {}
    for row in sorted(rows, key=lambda row: rank[row.fate]):
        best.setdefault(row.path, row)
    return list(best.values())
