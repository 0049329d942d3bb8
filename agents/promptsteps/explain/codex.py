"""Codex's rules, after openai/codex `codex-rs/core/src/agents_md.rs`.

tests/test_codex.py compares them with the real program.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from promptsteps.explain import (
    Fate,
    ignored,
    is_file,
    real,
    sent_first,
    short_name,
    wrong_name,
)
from promptsteps.files import folders_down_to, holds_secrets

NAME = "Codex"
ASSUMES = "Codex CLI 0.177.3 with default settings: no fallback file names, and a cap of 32 KiB."

_NAMES = ["AGENTS.override.md", "AGENTS.md"]
_CAP = 32 * 1024  # Bytes, for all of a project's files together.
_MOST_READ = 16 * 1024 * 1024  # Our own limit, far beyond the cap.
_FENCE_OR_HEADING = re.compile(r"^(```|~~~).*?^\1|^#{1,6}[ \t]+([^\r\n]+)", re.M | re.S)


def fates(start: Path, found: Sequence[Path]) -> list[Fate]:
    rows: list[Fate] = []
    home = Path(os.getenv("CODEX_HOME") or Path.home() / ".codex").absolute()
    for path in filter(is_file, [home / name for name in _NAMES]):
        if any(row.fate == "loaded" for row in rows):
            rows.append(ignored(path, "AGENTS.override.md replaces it: merge the two"))
        else:  # Here a blank override hides nothing, and the cap doesn't apply.
            row = _load(path, _MOST_READ, "your own file, for every project")[0]
            rows.append(row._replace(text=row.text.strip()))

    folders, room = folders_down_to(start), _CAP
    for folder in folders:
        if first := next(filter(is_file, [folder / name for name in _NAMES]), None):
            where = "the starting folder" if folder == start else "a folder above the start"
            row, spent = _load(first, room, f"in {where}")
            rows.append(row)
            room -= spent

    sent = {real(row.path): row.path for row in rows if row.fate != "ignored"}
    return sent_first(rows + [ignored(path, _why_not(path, folders, sent)) for path in found])


def _load(path: Path, room: int, reason: str) -> tuple[Fate, int]:
    """Return the file's fate and the bytes that it spends. Codex takes any file as UTF-8."""
    if holds_secrets(real(path)):
        return ignored(path, "it links to secrets"), 0
    try:  # The cap counts bytes, which decoded text no longer shows.
        with path.open("rb") as file:
            data = file.read(_MOST_READ)
    except OSError as error:
        return Fate(path, "ignored", f"it can't be read: {error.strerror}"), 0
    whole, text = data.decode(errors="replace"), data[:room].decode(errors="replace")
    if not whole.strip():
        return Fate(path, "ignored", "it is blank"), 0
    if not text.strip():
        reason = "Codex stops at 32 KiB, which the files above it use up: shorten them"
        return Fate(path, "ignored", reason, whole), 0
    if len(data) <= room:
        return Fate(path, "loaded", reason, text), len(data)
    return Fate(path, "cut", f"Codex stops at 32 KiB: {_lost(data, room)}", text), room


def _lost(data: bytes, room: int) -> str:
    lines = len(data[room:].splitlines())
    text = data.decode(errors="replace")
    cut = len(data[:room].decode(errors="ignore"))
    above = [m[2] for m in _FENCE_OR_HEADING.finditer(text) if m[2] and m.start() <= cut]
    heading = f', from "{above[-1].strip()}",' if above else ""
    if lines == 1:
        return f"the end of the last line{heading} is lost"
    return f"the last {lines} lines{heading} are lost"


def _why_not(path: Path, folders: list[Path], sent: dict[Path, Path]) -> str:
    root, start = folders[0], folders[-1]
    if twin := sent.get(real(path)):
        return f"the same file as {short_name(twin, root)}, which is sent"
    if path.name not in _NAMES:
        reason = "Codex reads only AGENTS.md, and follows no imports"
        return wrong_name(path, reason, "put the rules there")
    if path.parent in folders:
        return "AGENTS.override.md replaces it, even when blank: merge the two, or delete that one"
    if path.parent in start.parents:
        return "it is above Codex's root, the nearest folder with .git or else the starting one"
    folder = short_name(path.parent, root)
    return f"Codex reads only from the root down to where it starts: start it in {folder}/"
