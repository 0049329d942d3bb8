"""Claude Code's rules, after code.claude.com/docs/en/memory and the real program's requests."""

import json
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from markdown_it import MarkdownIt

from promptsteps.support.files import files_below
from promptsteps.tooling.explain.repairs import broken_import
from promptsteps.tooling.explain.status import (
    FileStatus,
    as_sent,
    ignored,
    is_file,
    owner,
    read,
    read_any,
    read_settings,
    real,
    sent_first,
    setting,
    short_name,
)

NAME = "Claude Code"
VERSION = "Claude Code 2.1.358"
ASSUMES = (
    f"{VERSION}, with no outside imports approved. Auto memory and managed settings are "
    "left out. A folder's rules are sent in the order that the disk lists them."
)
OWN_FILES = ("CLAUDE.md", "CLAUDE.local.md", ".claude")

_MANAGED = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}.get(sys.platform, "/etc/claude-code")
_LOCAL = "CLAUDE.local.md"
_OWN = ["CLAUDE.md", ".claude/CLAUDE.md", _LOCAL]
_FALLBACK = ["AGENTS.md", ".claude/AGENTS.md"]
_MODE = "pluginConfigs", "agents-md@builtin", "options", "instructionFiles"
_HOPS = 4
# The endings that it was seen to import. It refuses .mdc, .mdx and .markdown, among others.
_IMPORTED = re.compile(
    r"|\.(md|te?xt|rst|adoc|org|tex|json|ya?ml|toml|xml|csv|html|css|m?js|[jt]sx|ts|pyi?|rb|go|rs"
    r"|java|kt|[chr]|cpp|cs|swift|(ba)?sh|ps1|bat|ini|cfg|conf|sql|graphql|proto|vue|svelte|php|lua"
    r"|ex|lock|log|diff|dart|scala|gradle|properties|make)"
)
_IMPORT = re.compile(r"(?<!\S)@((?:[A-Za-z0-9._/-]|~/)(?:[^\s\\#]|\\ )*)")
# It drops the punctuation after an import of a .md file, and of no other.
_AFTER_MD = re.compile(r"(?<=\.md)[.,;:!?)\]}]+$", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A\ufeff?---[ \t]*\r?\n(.*?)^---[ \t\r]*$\n?", re.M | re.S)
_PATHS = re.compile(r"^paths:(.*(?:\n[ \t-].*)*)", re.M)
_FENCE_OR_COMMENT = re.compile(
    r"(^ *(`{3,}+(?![^\n]*`)|~{3,}+).*?^ *\2[`~]*[ \t\r]*$)|^ {0,3}<!--.*?-->[ \t\r]*\n?",
    re.M | re.S,
)


def statuses(start: Path, root: Path, found: list[Path], home: Path | None) -> list[FileStatus]:
    loader, mode, rows = _Loader(start, root, home), "claude-md-or-agents-md", []
    mine = home and Path(os.getenv("CLAUDE_CONFIG_DIR") or home / ".claude").absolute()
    user = [mine / "settings.json"] if mine else []
    local = [folder / ".claude/settings.local.json" for folder in (root, start)]
    for path in [*user, start / ".claude/settings.json", *local]:
        settings, faults = read_settings(path, _parse, stops=False)
        rows += faults
        loader.excludes |= dict.fromkeys(setting(settings, "claudeMdExcludes") or [], path)
        if path in user:  # A repository's own settings can't choose the mode.
            mode = (setting(settings, *_MODE) or [mode])[0]

    if home:
        rows += loader.load(
            FileStatus(Path(_MANAGED, "CLAUDE.md"), "loaded", "your organization's file")
        )
    if mode == "managed-only":
        return sent_first(rows + [ignored(p, f"instructionFiles is {mode}") for p in found])
    for path in [mine / "CLAUDE.md", *_rules(mine)] if mine else []:
        rows += loader.load(
            FileStatus(path, "loaded", "your own file, for every project"), trusted=True
        )

    above = [f for f in [*reversed(start.parents), start] if home or f.is_relative_to(root)]
    below = sorted({owner(path) for path in found if start in owner(path).parents})
    outer = _checkout_around(root)
    own, texts = list[FileStatus](), set[str]()
    for folders in (above, below):  # Files below load later, so they never displace one above.
        by_folder = {
            f: loader.load_folder(f, [f / _LOCAL] if f in outer else _files(f)) for f in folders
        }
        main = [row for each in by_folder.values() for row in each]
        own += filter(_is_own, main)
        texts |= {row.text.strip() for row in main if row.status == "loaded"}
        for folder, each in by_folder.items():
            rivals = [row.path for row in own if owner(row.path) in (*above, folder)]
            for path in (folder / name for name in _FALLBACK if os.path.lexists(folder / name)):
                if real(path) in loader.seen or folder in outer:
                    continue
                if mode == "claude-md":
                    each.append(ignored(path, f"instructionFiles is {mode}"))
                elif rivals and mode != "claude-md-and-agents-md":
                    each.append(ignored(path, _skipped_for(rivals[-1], path, root)))
                elif (text := read(path)[0].strip()) and text in texts:
                    each.append(ignored(path, "another file that is loaded has the same text"))
                else:
                    each += loader.load_folder(folder, [path])
            rows += each
    return sent_first(rows + [ignored(path, _why_not(path, loader)) for path in found])


@dataclass
class _Loader:
    """Loads files and their imports, each once."""

    start: Path
    root: Path
    home: Path | None
    excludes: dict[str, Path] = field(default_factory=dict)  # A glob, and the file that sets it.
    seen: dict[Path, Path] = field(default_factory=dict)  # A real path, and the name it came by.

    def load_folder(self, folder: Path, paths: list[Path]) -> list[FileStatus]:
        where = "the starting folder" if folder == self.start else "a folder above the start"
        entry = FileStatus(folder, "loaded", f"in {where}")
        if self.start in folder.parents:
            when = f"when a file under {short_name(folder, self.root)}/ is read"
            entry = FileStatus(folder, "on demand", when)
        return [row for path in paths for row in self.load(entry._replace(path=path))]

    def load(
        self, entry: FileStatus, trusted: bool = False, hops: int = 0, in_rule: bool = False
    ) -> Iterator[FileStatus]:
        """Yield a file and then its imports. The user's own are `trusted` to lead anywhere."""
        path, in_rule = entry.path, in_rule or (_is_rule(entry.path) and not hops)
        if real(path) in self.seen or not os.path.lexists(path):
            return
        for glob, source in self.excludes.items():
            if re.fullmatch(_regex(glob), path.as_posix()):
                where = short_name(source, self.root)
                yield ignored(path, f"claudeMdExcludes in {where} has it: take {glob} out")
                return
        reached = hops or (in_rule and real(path) != path)  # By an import, or by a linked rule.
        if reached and not trusted and not real(path).is_relative_to(self.start):
            why = "is outside the starting folder, so it needs your approval, which -p can't ask"
            # Its own imports wait for the same approval.
            for row in replace(self, seen=dict(self.seen)).load(entry, True, hops, in_rule):
                if row.status != "ignored":
                    waiting = ignored(row.path, f"{row.reason}, but {path.name} {why}")
                    yield waiting._replace(needs_approval=True)
            return
        whole, problem = read(path)
        text = _FENCE_OR_COMMENT.sub(lambda match: match[1] or "", _FRONT_MATTER.sub("", whole))
        if not text.strip():
            blank = "it holds only comments or front matter" if whole.strip() else "it is blank"
            yield FileStatus(path, "ignored", problem or blank, lost=bool(problem))
            return
        self.seen[real(path)] = path
        if in_rule and (globs := _scope(whole)):
            yield FileStatus(path, "on demand", f"when a file that matches {globs} is read", text)
        else:
            yield as_sent(entry, text)

        for name, line in _imports(whole).items():
            if name.startswith("~/") and not self.home:
                continue
            named = self.home / name[2:] if self.home and name[:2] == "~/" else Path(name)
            target = Path(os.path.normpath(real(path).parent / named))
            reason = f"imported by {short_name(path, self.root)}, line {line}"
            if not (self.home or target.is_relative_to(self.root)):
                continue
            if not is_file(target):
                yield from broken_import(path, line, name, target, self.root)
            elif not _IMPORTED.fullmatch(target.suffix.lower()):
                fix = "rename it to end in .md, there too"
                yield ignored(target, f"{reason}, but no {target.suffix} file loads: {fix}", True)
            elif hops < _HOPS:
                yield from self.load(
                    FileStatus(target, entry.status, reason), trusted, hops + 1, in_rule
                )
            elif real(target) not in self.seen:
                yield ignored(target, f"{reason}, past {_HOPS} hops: import it sooner")


def _imports(text: str) -> dict[str, int]:
    """Map each `@path` to its line. It must follow a space or markup, and runs to the next."""
    found: dict[str, int] = {}
    text = text.removeprefix("\ufeff")  # Unlike Gemini CLI, it takes the mark for a space.
    for pattern in (_FRONT_MATTER, _FENCE_OR_COMMENT):  # Blank these, and keep the line numbers.
        text = pattern.sub(lambda match: "\n" * match[0].count("\n"), text)
    lists = 0
    for block in MarkdownIt().parse(text.replace("\\@", "\\_")) if "@" in text else []:
        lists += block.nesting * (block.tag == "li")
        spans = (span for span in block.children or [] if span.type in ("text", "softbreak"))
        prose = "".join(f" {span.content}" if span.type == "text" else "\n" for span in spans)
        # In a list item it searches the raw text too, code spans included.
        for source in [block.content, prose] if lists and block.children else [prose]:
            for number, line in enumerate(source.split("\n"), (block.map or [0])[0] + 1):
                for name in _IMPORT.findall(line):
                    found.setdefault(_AFTER_MD.sub("", name.replace("\\ ", " ")), number)
    return found


def can_import(line: str, name: str) -> bool:
    return any(each.endswith(name) for each in _imports(line))


def ends_unclosed(text: str) -> bool:
    """Say whether a file ends inside a code fence or a comment, where an import doesn't count."""
    return "end.md" not in _imports(f"{text}\n\n@end.md")


def _parse(text: str) -> object:
    return json.loads(text.removeprefix("\ufeff").strip() or "{}")


def _regex(glob: str) -> str:
    """Translate a glob. In fnmatch's, `*` would cross folders and `{a,b}` would mean nothing."""

    def piece(found: re.Match[str]) -> str:
        if found[1]:
            return f"(?:{'|'.join(map(_regex, found[1].split(',')))})"
        wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
        return wild.get(found[0]) or re.escape(found[0])

    return re.sub(r"\{([^{}]+)\}|\*\*/?|.", piece, glob)


def _scope(text: str) -> str:
    """Return the globs of a rule's `paths:`, or "" if the rule is for every file."""
    paths = (front := _FRONT_MATTER.match(text)) and _PATHS.search(front[1])
    lines = paths[1].splitlines() if paths else []
    globs = ", ".join(filter(None, (re.sub(r"^- +|^\[|\]$|[\"']", "", x.strip()) for x in lines)))
    return "" if set(re.split(r"\s*,\s*", globs)) <= {"**", "**/**"} else globs


def _files(folder: Path) -> list[Path]:
    *shared, local = (folder / name for name in _OWN)
    return [*shared, *_rules(folder / ".claude"), local]


def _checkout_around(root: Path) -> list[Path]:
    """If `root` is a git worktree inside its own repository, list that repository's folders above.

    Claude Code takes only CLAUDE.local.md from them, as the worktree has its own copy of the rest.
    """
    link = re.match(r"gitdir: (.+)[/\\]worktrees[/\\]", read_any(root / ".git")[0])
    if not link:
        return []
    git = real(root / link[1])
    main = git.parent if git.name == ".git" else git  # A bare repository has no checkout.
    return [folder for folder in root.parents if folder.is_relative_to(main)]


def _rules(folder: Path) -> list[Path]:
    return [path for path in files_below(folder / "rules") if path.suffix == ".md"]


def _is_rule(path: Path) -> bool:
    return "/.claude/rules/" in path.as_posix()


def _is_own(row: FileStatus) -> bool:
    """Say whether a row is a CLAUDE.md with some text, which switches AGENTS.md off."""
    return row.status != "ignored" and row.path in (owner(row.path) / name for name in _OWN)


def _skipped_for(rival: Path, path: Path, root: Path) -> str:
    fix = "put the line @AGENTS.md in a CLAUDE.md beside this file"
    if owner(rival) == owner(path):
        fix = f"add the line @{Path(os.path.relpath(path, rival.parent)).as_posix()} to that file"
    return f"Claude Code skips AGENTS.md when there is a {short_name(rival, root)}: {fix}"


def _why_not(path: Path, loader: _Loader) -> str:
    if twin := loader.seen.get(real(path)):
        return f"the same file as {short_name(twin, loader.root)}, which is read"
    if owner(path) in _checkout_around(loader.root):
        return "in a worktree, Claude Code skips the files of the checkout around it"
    if _is_rule(path) and path.suffix != ".md":
        return "Claude Code reads only rules that end in .md: rename it"
    if path.name not in _OWN + _FALLBACK and not _is_rule(path):
        return "Claude Code doesn't look for this file: put its rules in a CLAUDE.md"
    folder = short_name(owner(path), loader.root)
    return f"neither above nor below the start: start Claude Code in {folder}/"
