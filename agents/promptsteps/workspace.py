"""Lesson s07: loading instruction files and their imports, a persona and a memory."""

import logging
import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

from promptsteps.builders import ContextBuilder, Contribution, Request, Section
from promptsteps.support.errors import InputError
from promptsteps.support.files import (
    confine,
    files_below,
    find_file,
    folders_down_to,
    follow,
    project_root,
    read_instructions,
)
from promptsteps.support.front_matter import separate_rule

log = logging.getLogger("promptsteps.prompt")

MAX_IMPORT_DEPTH = 5

# One character of a path, which may be an escaped space or a Windows backslash.
_PART = r"(?:[\w./~-]|\\[ \w])"
# An import needs no space around it, since Chinese has none. An e-mail address is not one.
MENTION = re.compile(
    r"(?<![A-Za-z0-9_.+/-])@"
    rf"""("[^"\n]+"|'[^'\n]+'|{_PART}+?\.md(?![A-Za-z0-9/]|\.\w)|{_PART}+)"""
)
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)
# A missing `@notes.md` gets a warning, but `@param` and `@scope/pkg` were never meant as files.
MEANT_AS_PATH = re.compile(r"[.~/].*|.*\.(md|mdc|mdx|rst|txt)", re.IGNORECASE)


def add_workspace_files(context: ContextBuilder) -> None:
    context.remove("workspace_memory")

    @context.builder(priority=30, required=True)
    def instructions(request: Request) -> Contribution:
        files = InstructionFiles(request, context.workspace)
        for folder in folders_down_to(context.workspace):
            files.add_folder(folder)
        return Contribution(append_system=files.sections())

    @context.builder(priority=32, required=True)
    def bootstrap(request: Request) -> Contribution:
        sections = []
        for name in ("SOUL.md", "USER.md", "TOOLS.md", "IDENTITY.md"):
            if text := _read_in_workspace(request, context.workspace, name):
                sections.append(file_section("bootstrap", name, f"## {name}", text))
        return Contribution(append_system=sections)

    @context.builder(priority=34, required=True)
    def memory(request: Request) -> Contribution:
        text = _read_in_workspace(request, context.workspace, "MEMORY.md")
        return Contribution(append_system=[memory_section(text)] if text else [])


def memory_section(text: str) -> Section:
    heading = "## Memory\n\nThis is MEMORY.md. To remember something, add a line with edit_file."
    return file_section("memory", "MEMORY.md", heading, text)


class InstructionFiles:
    """Collects a project's instruction files for the prompt, skipping repeated files and texts."""

    def __init__(self, request: Request, workspace: Path) -> None:
        self.request, self.workspace, self.root = request, workspace, project_root(workspace)
        self.seen: set[Path] = set()
        self.by_text: dict[str, Section] = {}
        self._folders_up = 0  # How far the folder being read is above the workspace.

    def sections(self) -> list[Section]:
        if not self.by_text:
            log.info("No AGENTS.md or CLAUDE.md with any text in %s", self.workspace)
        return list(self.by_text.values())

    def add_folder(self, folder: Path) -> None:
        self._folders_up = len(self.workspace.relative_to(folder).parts)
        if self._add_file(folder, "AGENTS.override.md"):
            self._pass_over(folder, "AGENTS.md")
        else:
            self._add_file(folder, "AGENTS.md")
        self._add_file(folder, "CLAUDE.md")
        self._add_file(folder, ".claude/CLAUDE.md")
        for path in files_below(folder / ".claude/rules", self._skip_folder):
            if path.suffix == ".md":
                self._add_rule(path)
        self._add_file(folder, "CLAUDE.local.md")

    def _add_file(self, folder: Path, name: str) -> bool:
        path = _find(self.request, folder, name)
        if path and (text := _read(self.request, path, self.root)):
            self._add([path], text)
            return True
        return False

    def _pass_over(self, folder: Path, name: str) -> None:
        if path := _find(self.request, folder, name):
            self.seen.add(path)  # So that no link or import brings it back.
            self._leave_out(path, "replaced by AGENTS.override.md")

    def _skip_folder(self, error: OSError) -> None:
        if isinstance(error, PermissionError):
            self._leave_out(Path(error.filename), InputError(error.strerror), warn=True)

    def _add_rule(self, path: Path) -> None:
        try:
            text = read_instructions(path, self.root)
        except InputError as error:
            # Only warn, because people often link their rules to files outside the project.
            self._leave_out(path, error, warn=True)
            return
        front_matter, body = separate_rule(text)
        if re.search(r"^\s*paths *:", front_matter, re.MULTILINE):
            self._leave_out(path, "it has `paths:`, so is only for some files")
        elif body := body.lstrip("\n"):
            self._add([path], body)
        else:
            self._leave_out(path, "blank")

    def _add(self, trail: list[Path], text: str) -> None:
        path, label = trail[-1], self._label(trail[-1])
        known, real = self.by_text.get(text), follow(path, self.root).resolve()
        if known:
            self.by_text[text] = self._placed(known)
            if known.source != label:
                self._leave_out(path, f"the same text as {known.source}")
        elif real in self.seen:
            return
        elif all(word[0] == "@" and _is_file(real, word[1:]) for word in text.split()):
            self._leave_out(path, "it only imports other files, which are listed by themselves")
        else:
            section = file_section("instructions", label, f"## Instructions from {label}", text)
            self.by_text[text] = self._placed(section)
            if len(trail) > 1:
                _record(self.request, path, f"imported by {self._label(trail[-2])}")
        if real not in self.seen:
            self.seen.add(real)
            for mention in mentions(text):
                name = mention if _is_file(real, mention) else in_full(mention, text, real.parent)
                if _is_file(real, name) or MEANT_AS_PATH.fullmatch(name):
                    self._import(trail, real.parent, name)

    def _placed(self, section: Section) -> Section:
        return replace(section, values={**section.values, "folders_up": str(self._folders_up)})

    def _import(self, trail: list[Path], folder: Path, name: str) -> None:
        try:
            if name.startswith("~"):
                raise InputError("it is in a home folder, outside the project.")
            path = confine(folder / name, self.root)
            route = " > ".join(map(self._label, [*trail, path]))
            if path in map(Path.resolve, trail):
                raise InputError(f"the imports go in a circle: {route}.")
            if len(trail) > MAX_IMPORT_DEPTH and path not in self.seen:
                raise InputError(f"the imports go over {MAX_IMPORT_DEPTH} deep: {route}.")
            text = read_instructions(path, self.root)
        except InputError as error:
            mention = f"@{name} in {self._label(trail[-1])}"
            self.request.leave_out(mention, error, warn=True)
            meant = os.path.normpath(folder / os.path.expanduser(name))
            _record(self.request, Path(meant), InputError(f"{mention}: {error}"))
            return
        if text:
            self._add([*trail, path], text)

    def _leave_out(self, path: Path, reason: object, warn: bool = False) -> None:
        self.request.leave_out(self._label(path), reason, warn)
        _record(self.request, path, reason)

    def _label(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


def _record(request: Request, path: Path, reason: object) -> None:
    """Record why a file was imported or left out, for `promptsteps explain` to show."""
    request.state.setdefault("file_reasons", {}).setdefault(path, reason)


def _stop(request: Request, path: Path, label: str, error: InputError) -> None:
    request.stop(label, error)
    _record(request, path, error)
    request.state.setdefault("stopping_files", []).append(path)


def _is_file(importer: Path, name: str) -> bool:
    return os.path.isfile(importer.parent / name)


def file_section(kind: str, path: str, heading: str, text: str, **fields: Any) -> Section:
    log.info("Loaded %s", path)
    values = {"path": path, "text": text}
    return Section(f"{kind}:{path}", f"{heading}\n\n{text}", path, values=values, **fields)


def _find(request: Request, folder: Path, name: str) -> Path | None:
    try:
        stray = find_file(folder, f"{name}.txt")
    except InputError as error:
        _stop(request, (folder / name).parent, name, error)
        return None
    if stray:
        request.leave_out(str(stray), f"rename it to {name} to have it loaded.", warn=True)
        _record(request, stray, f"rename it to {name} to have it loaded")
    return find_file(folder, name)


def _read(request: Request, path: Path, root: Path) -> str:
    try:
        if not (text := read_instructions(path, root)):
            request.leave_out(path.relative_to(root).as_posix(), "blank")
            _record(request, path, "blank")
    except InputError as error:
        _stop(request, path, path.relative_to(root).as_posix(), error)
        return ""
    return text


def _read_in_workspace(request: Request, workspace: Path, name: str) -> str:
    path = _find(request, workspace, name)
    return _read(request, path, folders_down_to(workspace)[0]) if path else ""


@lru_cache(maxsize=1024)
def mentions(text: str) -> tuple[str, ...]:
    """Return the name after each `@` in Markdown text, skipping code and HTML comments."""
    if not MENTION.search(text):
        return ()
    parser = MarkdownIt("commonmark").disable("emphasis")
    blocks = parser.parse(text)
    for block in blocks:
        if block.type == "html_block":  # Look for `@file` imports inside HTML tags too.
            block.children = parser.parseInline(_COMMENT.sub(" ", block.content))[0].children
    spans = [span for block in blocks for span in block.children or []]
    prose = "\n".join(span.content for span in spans if span.type == "text")
    names = (name.strip("\"'").rstrip(".") for name in MENTION.findall(prose))
    return tuple(dict.fromkeys(n.replace("\\ ", " ").replace("\\", "/") for n in names if n))


def in_full(name: str, text: str, folder: Path) -> str:
    """Return the full name of an imported file whose name contains a space or a bracket.

    For example, the import `@my notes.md` is first read as `my`. If the file `my notes.md` exists
    in `folder`, return that name. Otherwise return `name` unchanged.
    """
    parent, slash, start = name.rpartition("/")
    with suppress(OSError):
        entries = os.listdir(folder / parent)
        longer = [parent + slash + entry for entry in entries if entry.startswith(start)]
        if start not in entries:
            cut = [each for each in longer if not re.match(r"[\w.-]", each[len(name) :])]
            return max((each for each in cut if f"@{each}" in text), key=len, default=name)
    return name
