"""Finding a repository's instruction files, whichever tool they are meant for."""

import os
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath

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
# Folders whose files are not this repository's rules: other people's code, caches, the skills and
# commands of an agent, and files that are only shipped or tested.
SKIPPED = re.compile(
    r"""/(node_modules|bower_components|site-packages|Pods|__pycache__|\.?venv|vendor/[^/]+
    | \.(git|hg|svn|tox|nox|next|nuxt|gradle|terraform|yarn|cache|\w+_cache)
    | \.(claude|agents|codex|gemini|cursor|github|opencode)/(skills|commands|agents|prompts)
    | _*fixtures_* | testdata | (?<!packages/)(assets|templates))$""",
    re.VERBOSE,
)
# A folder that holds one of these is a virtual environment, another repository or a skill.
NOT_OURS = {"pyvenv.cfg", ".git", "SKILL.md"}
MANIFESTS = {"package.json", "pyproject.toml", "Cargo.toml", "go.mod", "pom.xml", "build.gradle"}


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
        names = {entry.name for entry in entries}
        if folder not in on_the_way and (names & NOT_OURS or _is_output(folder, root)):
            continue
        # An instruction file would stand at the root or in a package, but not in a site's pages.
        is_site = re.search(r"[/\\](docs?|site|website)\b", folder[len(str(root)) :])
        is_home = folder in on_the_way or (names & MANIFESTS and not is_site)
        for entry in entries:
            linked = entry.is_symlink() and os.path.isdir(entry)
            if linked or entry.is_dir(follow_symlinks=False):
                rules = endings or _rule_endings(entry.path)
                if not linked:
                    inside = entry.path[len(str(root)) :].replace(os.sep, "/")
                    if rules or entry.path in on_the_way or not SKIPPED.search(inside):
                        todo.append((entry.path, rules))
                elif rules or entry.name in (".claude", ".cursor"):  # People share these by links.
                    if _leads_back(Path(entry)):
                        faults.append(FileStatus(Path(entry), "ignored", "it is a loop of links"))
                    else:
                        todo.append((entry.path, rules))
                if rules:
                    continue
            if entry.name.endswith(endings) or (
                NAME.fullmatch(entry.name) and (is_home or not _is_page(Path(entry)))
            ):
                found.append(Path(entry))
    return sorted(found), sorted(faults)


def find_above(root: Path) -> list[Path]:
    """Return the files above a repository's root, which most agents never reach."""
    names = "AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "GEMINI.md"
    return list(filter(is_file, (folder / name for folder in root.parents for name in names)))


def find_imports(
    files: list[Path], root: Path, skip: Callable[[Path], bool] = lambda _: False
) -> dict[Path, Path]:
    """Map each file of the repository that these import, at any depth, to its first importer."""
    importers: dict[Path, Path] = {}
    todo = list(files)
    for path in todo:  # It grows as imports are found.
        text, folder = read(path)[0].removeprefix("\ufeff"), real(path).parent
        for name in mentions(text):
            target = Path(os.path.normpath(folder / name))
            inside = target.is_relative_to(root) and real(target).is_relative_to(root)
            is_new = target not in importers and target != path
            if inside and is_new and is_file(target) and not skip(target):
                importers[target] = path
                todo.append(target)
    return importers


def _rule_endings(folder: str) -> tuple[str, ...]:
    folder = folder.replace(os.sep, "/")
    return next((ends for name, ends in RULE_FOLDERS.items() if folder.endswith(f"/{name}")), ())


def _leads_back(link: Path) -> bool:
    target = link.resolve()
    return any(folder.resolve().is_relative_to(target) for folder in link.parents)


def proper_name(name: str) -> str:
    """Return the name that a near miss, such as `agents.md` or `AGENTS.md.txt`, should have."""
    found = re.fullmatch(r"(agents|claude|gemini)\.md(\.txt)?", name, re.IGNORECASE)
    return proper if found and (proper := f"{found[1].upper()}.md") != name else ""


def loads_by_luck(path: Path) -> bool:
    """Say whether `agents.md` opens as AGENTS.md only because this disk ignores letter case."""
    name = proper_name(path.name)
    is_found = name.lower() == path.name.lower() and is_file(path.with_name(name))
    return is_found and name not in os.listdir(path.parent)


def _is_page(path: Path) -> bool:
    """Say whether a file is about an agent and not for one, as docs/gemini.md is."""
    has_title = re.match(r"---\s*\n(.+\n)*?title:", read(path)[0])
    return bool(proper_name(path.name) or path.name == "agent.md" or has_title)


def is_personal(path: Path, root: Path) -> bool:
    """Say whether a file is one person's, by a name such as CLAUDE.local.md or by .gitignore."""
    return ".local." in real(path).name or any(_is_ignored(p, root) for p in {path, real(path)})


def _is_output(folder: str, root: Path) -> bool:
    """Say whether a folder holds a build's output. A package may be named `build` too."""
    is_named_so = re.search(r"[/\\](_?build|dist|target|out)$", folder)
    return bool(is_named_so) and _is_ignored(Path(folder, "any file"), root)


def _is_ignored(path: Path, root: Path) -> bool:
    """Say whether .gitignore names a file or a folder above it. The last match decides."""
    ignored = False
    for above in (each for each in reversed(path.parents) if each.is_relative_to(root)):
        route = PurePosixPath("/", path.relative_to(above).as_posix())
        for line in read(above / ".gitignore")[0].splitlines():
            glob = re.sub(r"^!?(\*\*/)?|/(\*\*)?$", "", line.strip())
            glob = f"/{glob.lstrip('/')}" if "/" in glob and "**/" not in line else glob
            if glob.strip("./") and route.match(glob):
                ignored = not line.startswith("!")
    return ignored or (root in path.parent.parents and _is_ignored(path.parent, root))
