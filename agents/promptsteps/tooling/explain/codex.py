"""Codex's rules, after openai/codex `codex-rs/core/src/agents_md.rs` and the real program."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from promptsteps.tooling.explain.repairs import to_paste
from promptsteps.tooling.explain.status import (
    FileStatus,
    Repair,
    above_root,
    as_sent,
    from_root,
    holds_secrets,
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

NAME = "Codex"
VERSION = "Codex 0.177.3"
ASSUMES = f"{VERSION}, with no profile, -c option or system-wide config.toml."
OWN_FILES = ("AGENTS.override.md", ".codex")

_NAMES = ["AGENTS.override.md", "AGENTS.md"]
_CAP = 32 * 1024  # Bytes, for all of a project's files together.
_MAX_BYTES, _FALLBACKS = "project_doc_max_bytes", "project_doc_fallback_filenames"
_MOST_READ = 16 * 1024 * 1024  # Our own limit, far beyond the cap.
_FENCE_OR_HEADING = re.compile(r"^(```|~~~).*?^\1|^#{1,6}[ \t]+([^\r\n]+)", re.M | re.S)


def statuses(start: Path, root: Path, found: list[Path], home: Path | None) -> list[FileStatus]:
    user: dict[str, Any] = {}
    rows: list[FileStatus] = []
    if home:
        home = Path(os.getenv("CODEX_HOME") or home / ".codex").absolute()
        user, rows = read_settings(home / "config.toml", _parse, stops=True)
        for path in filter(is_file, [home / name for name in _NAMES]):
            if any(row.status == "loaded" for row in rows):
                rows.append(ignored(path, "AGENTS.override.md replaces it: merge the two"))
            else:  # Here a blank override hides nothing, and the cap doesn't apply.
                row = _load(path, _MOST_READ, "your own file, for every project", "")[0]
                rows.append(row._replace(text=row.text.strip()))

    if (markers := setting(user, "project_root_markers")) is None:
        markers = [".git"]
    folders = from_root(start, markers, None if home else root)
    roots = [folders[0], root] if (root / ".git").is_dir() else folders[:1]
    if _trust(user, start, *roots) == "untrusted":
        why = "trust_level is untrusted in your config.toml, so no project file is sent"
        return sent_first(rows + [ignored(path, why) for path in found])
    config, cap_file = dict(user), None
    for folder in folders:  # With no home, take the repository as trusted, as its team would.
        if not home or _trust(user, folder, *roots) == "trusted":
            settings, faults = read_settings(folder / ".codex/config.toml", _parse, stops=True)
            config, rows = config | settings, rows + faults
            cap_file = folder / ".codex/config.toml" if _MAX_BYTES in settings else cap_file

    room = config[_MAX_BYTES] if type(config.get(_MAX_BYTES)) is int else _CAP
    cap = "32 KiB" if room == _CAP else f"{room:,} bytes ({_MAX_BYTES})"
    names = _NAMES + (setting(config, _FALLBACKS) or [])
    for folder in folders:
        paths = [folder / name for name in names if os.path.lexists(folder / name)]
        first = next(filter(is_file, paths), None)
        for path in paths:
            if path == first:
                where = "the starting folder" if folder == start else "a folder above the start"
                by = "" if path.name in _NAMES else f", and named in {_FALLBACKS}"
                row, spent = _load(path, max(room, 0), f"in {where}{by}", cap)
                if row.lost and row.reason.startswith("Codex stops"):
                    row = row._replace(repair=_raise_cap(row, folders, names, cap_file))
                rows, room = [*rows, row], room - spent
            elif first and is_file(path):
                hidden = bool(read(path)[0].strip()) and not read(first)[0].strip()
                row = ignored(path, f"{first.name} replaces it, even when blank", hidden)
                advice = f"it is blank, and so Codex gets no {path.name}. Delete it."
                rows.append(row._replace(repair=Repair(first, advice) if hidden else None))
            else:
                rows.append(ignored(path, "it is not a file: delete it", lost=True))

    sent = {real(row.path): row.path for row in rows if row.status != "ignored"}
    others = [ignored(path, _why_not(path, folders, sent, names, markers)) for path in found]
    return sent_first(rows + others)


def _raise_cap(
    row: FileStatus, folders: list[Path], names: list[str], set_in: Path | None
) -> Repair:
    size = sum((f / n).stat().st_size for f in folders for n in names if is_file(f / n))
    cause = f"{short_name(row.path, folders[0])} is cut. {row.reason}."
    line = f"{_MAX_BYTES} = {max(2 ** size.bit_length(), 4 * _CAP)}"
    how = "find the line that sets the limit and change it to" if set_in else "make this line 1"
    file = set_in or folders[0] / ".codex/config.toml"
    advice = f"Shorten the rules, or in this file {how}:"
    return to_paste(file, cause, advice, line, f"Shorten the rules, or set {line}.", folders[0])


def _parse(text: str) -> dict[str, Any]:
    return tomllib.loads(text.removeprefix("\ufeff"))


def _trust(user: dict[str, Any], *folders: Path) -> str:
    """Return the trust level of the first of these folders that the user has given one."""
    levels = (setting(user, "projects", str(folder), "trust_level") for folder in folders)
    return next(filter(None, levels), [""])[0]


def _load(path: Path, room: int, reason: str, cap: str) -> tuple[FileStatus, int]:
    """Return the file's status and the bytes that it spends. Codex takes any file as UTF-8."""
    if holds_secrets(path):
        return ignored(path, "it links to secrets"), 0
    try:  # The cap counts bytes, which decoded text no longer shows.
        with path.open("rb") as file:
            data = file.read(_MOST_READ)
    except OSError as error:
        return FileStatus(path, "ignored", f"it can't be read: {error.strerror}", lost=True), 0
    whole, text = data.decode(errors="replace"), data[:room].decode(errors="replace")
    if not whole.strip():
        return FileStatus(path, "ignored", "it is blank"), 0
    if not text.strip():
        reason = f"Codex stops at {cap}, which the files above it use up: shorten them"
        return FileStatus(path, "ignored", reason, whole, lost=True), 0
    if len(data) <= room:
        return as_sent(FileStatus(path, "loaded", reason), text), len(data)
    reason = f"Codex stops at {cap}: {_lost(data, room)}"
    return FileStatus(path, "cut", reason, text, lost=bool(data[room:].strip())), room


def _lost(data: bytes, room: int) -> str:
    lines = len(data[room:].splitlines())
    text = data.decode(errors="replace")
    cut = len(data[:room].decode(errors="ignore"))
    above = [m[2] for m in _FENCE_OR_HEADING.finditer(text) if m[2] and m.start() <= cut]
    heading = f', from "{above[-1].strip()}",' if above else ""
    if lines == 1:
        return f"the end of the last line{heading} is lost"
    return f"the last {lines} lines{heading} are lost"


def _why_not(
    path: Path, folders: list[Path], sent: dict[Path, Path], names: list[str], markers: list[str]
) -> str:
    if twin := sent.get(real(path)):
        return f"the same file as {short_name(twin, folders[0])}, which is sent"
    if path.name not in names:
        reason = "Codex reads only AGENTS.md, and follows no imports"
        return wrong_name(path, reason, "put the rules there")
    if path.parent in folders[0].parents:
        return above_root(NAME, folders[0], markers)
    folder = short_name(path.parent, folders[0])
    return f"Codex reads only from the root down to where it starts: start it in {folder}/"
