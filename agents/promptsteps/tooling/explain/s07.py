"""What promptsteps loads. This has no rules of its own: it runs s07's builders and reports."""

import os
from pathlib import Path

from promptsteps.agent import ToolRegistry
from promptsteps.builders import ContextBuilder, Request
from promptsteps.support.errors import InputError
from promptsteps.support.files import find_file, project_root
from promptsteps.tooling.explain.status import FileStatus, above_root, owner, read, short_name
from promptsteps.workspace import add_workspace_files

NAME = "promptsteps"
ASSUMES = "The rules of s07, with no token budget. It reads no home files."
OWN_FILES = ("AGENTS.md",)


def statuses(start: Path, root: Path, found: list[Path], home: Path | None) -> list[FileStatus]:
    context = ContextBuilder(start, ToolRegistry())
    add_workspace_files(context)
    request = Request(explaining=True)
    sections = context.build(request).sections
    reasons: dict[Path, object] = request.state.get("file_reasons", {})
    rows: dict[Path, FileStatus] = {}
    for section in sections:
        if section.name.startswith("instructions:"):
            path = project_root(start) / section.source  # With no `.git`, that may not be `root`.
            here = owner(path) == start
            usual = "in the starting folder" if here else "in a folder above the start"
        else:
            path = find_file(start, section.source) or start / section.source
            usual = "a persona or memory file of the starting folder"
        rows[path] = FileStatus(
            path, "loaded", str(reasons.get(path, usual)), section.values["text"]
        )
    for path, reason in reasons.items():
        text = read(path)[0] if path in found else ""
        stops = path in request.state.get("stopping_files", [])
        why = str(reason).replace(f"{root}{os.sep}", "") + " This stops a question." * stops
        rows.setdefault(
            path, FileStatus(path, "ignored", why, text, isinstance(reason, InputError), stops)
        )

    sent = {path.resolve(): path for path, row in rows.items() if row.status == "loaded"}
    for path in found:
        if path not in rows:
            text, fault = read(path)
            if not fault and (twin := sent.get(path.resolve())):
                fault = f"the same file as {short_name(twin, root)}"
            rows[path] = FileStatus(path, "ignored", fault or _why_not(path, start, root), text)
    return list(rows.values())


def _why_not(path: Path, start: Path, root: Path) -> str:
    folder = owner(path)
    if folder in root.parents:
        return above_root(NAME, root, [".git"])
    is_read = folder != path.parent or path.name.lower().startswith(("agents.", "claude."))
    if is_read and not start.is_relative_to(folder):
        name = folder.relative_to(root).as_posix()
        return f"promptsteps reads only from the root down to where it starts: start it in {name}/"
    return "promptsteps doesn't look for this file: import it from AGENTS.md"
