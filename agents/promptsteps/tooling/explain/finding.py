"""Finding a repository's instruction files, whichever tool they are meant for."""

import os
import re
from pathlib import Path

from promptsteps.tooling.explain.status import FileStatus, is_file, read, real
from promptsteps.workspace import mentions

NAME = re.compile(
    r"(agents?|agents\.override|claude|claude\.local|gemini|copilot-instructions)\.md(\.txt)?"
    r"|\.(cursor|windsurf|cline)rules",
    re.IGNORECASE,
)
RULE_FOLDERS = {
    ".claude/rules": (".md", ".mdc"),
    ".cursor/rules": (".md", ".mdc"),
    ".github/instructions": (".instructions.md",),
    ".windsurf/rules": (".md",),
    ".clinerules": (".md",),
}
SKIPPED = re.compile(
    r"node_modules|bower_components|vendor|site-packages|Pods|__pycache__|_?build|dist|target"
    r"|\.?venv|\.(git|hg|svn|tox|nox|next|nuxt|gradle|terraform|yarn|cache|\w+_cache)"
)


def find(root: Path, start: Path) -> tuple[list[Path], list[FileStatus]]:
    """Return the files, and a row for each folder that could not be searched."""
    found: list[Path] = []
    faults: list[FileStatus] = []
    on_the_way = {str(folder) for folder in (start, *start.parents)}
    # Strings, since a Path for each of 100,000 files would take most of the time.
    todo: list[tuple[str, tuple[str, ...]]] = [(str(root), ())]
    while todo:
        folder, endings = todo.pop()
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except OSError as error:
            faults.append(
                FileStatus(Path(folder), "ignored", f"it can't be searched: {error.strerror}")
            )
            continue
        if folder not in on_the_way and any(entry.name == "pyvenv.cfg" for entry in entries):
            continue
        for entry in entries:
            linked = entry.is_symlink() and os.path.isdir(entry)
            if linked or entry.is_dir(follow_symlinks=False):
                rules = endings or _rule_endings(entry.path)
                if not linked:
                    if rules or entry.path in on_the_way or not SKIPPED.fullmatch(entry.name):
                        todo.append((entry.path, rules))
                elif rules or entry.name in (".claude", ".cursor"):  # People share these by links.
                    if _leads_back(Path(entry)):
                        faults.append(FileStatus(Path(entry), "ignored", "it is a loop of links"))
                    else:
                        todo.append((entry.path, rules))
                if rules:
                    continue
            if entry.name.endswith(endings) or (
                NAME.fullmatch(entry.name)
                and (folder in on_the_way or not _is_manual_page(Path(entry).relative_to(root)))
            ):
                found.append(Path(entry))
    return sorted(found), sorted(faults)


def find_above(root: Path) -> list[Path]:
    """Return the files above a repository's root, which most agents never reach."""
    names = "AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "GEMINI.md"
    return list(filter(is_file, (folder / name for folder in root.parents for name in names)))


def find_imports(files: list[Path], root: Path) -> dict[Path, Path]:
    """Map each file of the repository that these import, at any depth, to its first importer."""
    importers: dict[Path, Path] = {}
    todo = list(files)
    for path in todo:  # It grows as imports are found.
        text, folder = read(path)[0].removeprefix("\ufeff"), real(path).parent
        for name in mentions(text):
            target = Path(os.path.normpath(folder / name))
            inside = target.is_relative_to(root) and real(target).is_relative_to(root)
            if inside and is_file(target) and target not in importers and target != path:
                importers[target] = path
                todo.append(target)
    return importers


def _rule_endings(folder: str) -> tuple[str, ...]:
    folder = folder.replace(os.sep, "/")
    return next((ends for name, ends in RULE_FOLDERS.items() if folder.endswith(f"/{name}")), ())


def _leads_back(link: Path) -> bool:
    target = link.resolve()
    return any(folder.resolve().is_relative_to(target) for folder in link.parents)


def _is_manual_page(path: Path) -> bool:
    """Say whether a file is a page of the manual: docs/gemini.md is about Gemini, not for it."""
    return path.name.islower() and path.suffix == ".md" and bool({"doc", "docs"} & set(path.parts))
