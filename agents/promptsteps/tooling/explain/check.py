"""`explain --check`: which of a repository's rules miss an agent that it is set up for?

A repository's rules are those in each AGENTS.md, those that any agent gets at the root, and
whatever these files import. A file that an agent reads but gets cut or broken fails too.
"""

import os
import re
import shlex
from functools import cache
from pathlib import Path
from types import ModuleType

from promptsteps.tooling.explain import claude, codex, gemini
from promptsteps.tooling.explain.copies import holds, lines_of, rules_of
from promptsteps.tooling.explain.finding import (
    find_imports,
    is_personal,
    loads_by_luck,
    proper_name,
)
from promptsteps.tooling.explain.repairs import (
    PUNCTUATION,
    add_import,
    copy_import,
    move_text,
    route,
)
from promptsteps.tooling.explain.report import AGENTS, OTHERS, why_not_imported
from promptsteps.tooling.explain.status import (
    SENT,
    FileStatus,
    Repair,
    owner,
    read,
    real,
    short_name,
)

_MEANT = re.compile(r"<!--\s*promptsteps:\s*not for\b([^>]*)-->", re.IGNORECASE)


def near_misses(found: list[Path], root: Path) -> list[Repair]:
    """Return a repair for each file such as `agents.md`, which no agent looks for."""
    repairs = []
    for path in found:
        name = proper_name(path.name)
        if name and path.with_name(name) not in found and not _MEANT.search(read(path)[0]):
            old, new = short_name(path, root), short_name(path.with_name(name), root)
            cause, command = "no agent looks for this name.", ["mv", "-n", "--", old, new]
            if loads_by_luck(path):
                cause = "it loads on this disk, which ignores case, and not on Linux."
                command = ["git", "mv", "--", old, new]
            if any(_is_upset(other, path, found) for other in found if other != path):
                advice = f"Rename it to {new}, or merge the two if that name gets taken."
                repairs.append(Repair(path, f"{cause} {advice} Update whatever points to it."))
            else:
                advice = f"{cause} To rename it, run this at the root:"
                repairs.append(Repair(path, advice, shlex.join(command)))
    return repairs


def _is_upset(other: Path, path: Path, found: list[Path]) -> bool:
    """Say whether renaming `path` would overwrite, orphan or hide `other`."""
    name = proper_name(path.name)
    if path.name in (str(other.readlink()) if other.is_symlink() else read(other)[0]):
        return True
    if (name, other.name) == ("CLAUDE.md", "AGENTS.md"):
        return real(other) != real(path) and other.with_name(name) not in found
    # Codex may be set to read CLAUDE.md, but only until there is an AGENTS.md.
    is_rival = proper_name(other.name) == name or (name, other.name) == ("AGENTS.md", "CLAUDE.md")
    return is_rival and other.parent == path.parent


class Check:
    """One agent in one repository. No home file is read, so every machine gets the same result."""

    def __init__(self, agent: ModuleType, root: Path, found: list[Path], named: bool) -> None:
        self.agent, self.root, self.named = agent, root, named  # `named` is true under --as.
        self.repairs: list[Repair] = []
        self.notes: dict[Path, str] = {}  # Differences that fail nothing.
        self.reached: list[bool] = []  # Whether each AGENTS.md, and each of its imports, arrives.
        self._owners = {path: owner(path) for path in found}  # Each file's folder.
        folders = sorted({root, *self._owners.values()})
        self._own = [f for f in folders if any(os.path.lexists(f / n) for n in agent.OWN_FILES)]
        self._failed: set[str] = set()
        self._rows, self._rules = cache(self._statuses), cache(rules_of)
        self._lines, self._imports = cache(lines_of), cache(self._shared_imports)
        for start in folders:
            for row in self._rows(agent, start).values():
                if row.lost:
                    usual = Repair(row.path, f"{row.reason}.")
                    self._fail(row.repair or usual, row.path)
        for path in found:
            if path.name == "AGENTS.md" and owner(path) == path.parent:
                self._follow(path)
        for giver in OTHERS:
            self._follow_root_files(giver)

    def _follow_root_files(self, giver: ModuleType) -> None:
        """Follow the files that one agent, the giver, gets at the root under its own names."""
        # If the giver gets all of AGENTS.md too, the team has put these lines on top for it alone.
        shared = self.root / "AGENTS.md"
        on_top = bool(self._rules(shared)) and not self._lacks(giver, shared, self.root)
        for path, row in self._rows(giver, self.root).items():
            is_own = not (real(path).name.startswith("AGENTS.") or is_personal(path, self.root))
            if row.status in SENT and is_own and self._owners.get(path) == self.root:
                self._follow(path, meant=on_top and giver is not self.agent)

    def _shared_imports(self, source: Path) -> dict[Path, Path]:
        """Leave out a personal file and what only it imports: no advice may publish them."""
        return find_imports([source], self.root, skip=lambda path: is_personal(path, self.root))

    def _follow(self, source: Path, meant: bool = False) -> None:
        """Check that the rules of one file, and of its imports, arrive."""
        folder = owner(source)
        imports = self._imports(source)
        for path in [source, *(each for each in imports if each.suffix in (".md", ".mdc", ".txt"))]:
            missed = self._lacks(self.agent, path, folder, self.root)
            if source.name == "AGENTS.md" and self._rules(path):
                self.reached.append(not missed)
            if missed:
                self._miss(path, source, imports, folder, meant)
        # An agent's own file, further down, may shut the source out, though s07's never does.
        if self.agent in OTHERS and not self._lacks(self.agent, source, folder):
            for start in self._own:
                if folder in start.parents and self._lacks(self.agent, source, start):
                    self._miss(source, source, imports, start, meant)

    def _miss(
        self, path: Path, source: Path, imports: dict[Path, Path], start: Path, meant: bool
    ) -> None:
        rows, name = self._rows(self.agent, start), short_name(path, self.root)
        is_sent = real(source) in {real(p) for p, row in rows.items() if row.status != "ignored"}
        if not is_sent and (self.agent is not codex or self._lacks(codex, source, start)):
            path = source  # Bring the source in first, and its imports may come along.
        if path in rows:
            why = rows[path].reason.partition(": ")[0]
        else:
            why = why_not_imported(self.agent, imports[path], rows, self.root).partition(": ")[0]
        is_set_up = any(f in (start, *start.parents) for f in self._own) or self.named
        replaced = self.agent is codex and read(start / "AGENTS.override.md")[0].strip()
        if meant or replaced or why.startswith("claudeMdExcludes") or self._is_meant(path, source):
            if is_set_up:
                self.notes[path] = f"{name} is not meant for {self.agent.NAME}"
        elif is_set_up and str(path) not in self._failed:
            where = "" if start == self.root else f", started in {short_name(start, self.root)}/,"
            cause = f"{self.agent.NAME}{where} doesn't get {short_name(path, self.root)} ({why})."
            shared = owner(source) / "AGENTS.md"
            if self.agent is codex and path in imports:
                homes = [shared, *self._others_that_import(path, shared)]
                repair = copy_import(path, imports[path], homes, cause, self.root)
            elif self.agent is codex:
                repair = move_text(path, shared, cause, self.root)
            else:
                repair = self._bring_in(path, source if is_sent else None, owner(source), cause)
            rank = len(owner(source).parts) * 2 + (source.name != "AGENTS.md")
            self._fail(repair._replace(rank=rank), path)
        elif is_sent and not is_set_up:
            self.notes[path] = f"{name} misses {self.agent.NAME}, which isn't set up here ({why})"

    def _others_that_import(self, path: Path, shared: Path) -> list[Path]:
        """List each AGENTS.md that imports `path`, and wouldn't get its text from `shared`."""
        elsewhere = (file for file in self._owners if shared.parent not in file.parents)
        return [f for f in elsewhere if f.name == "AGENTS.md" and path in self._imports(f)]

    def _bring_in(self, path: Path, importer: Path | None, folder: Path, cause: str) -> Repair:
        """Have Claude Code or Gemini CLI load `path`, from `importer` or else their own file."""
        main, rows = self.agent.OWN_FILES[0], self._rows(self.agent, folder)
        sent = [p for p in rows if rows[p].status in SENT and self._owners.get(p) == folder]
        file = importer or next((p for p in sent if p.name == main), folder / main)
        rules, has = self._rules(path), set(self._lines(file))
        if not importer and sum(line in has for line in rules) > len(rules) / 2:
            # An import would send most rules twice, and perhaps a rule beside its opposite.
            advice = f"This file is a copy that has drifted. Merge its differences into {path.name}"
            return Repair(file, f"{cause} {advice}, and leave only an import of that here.")
        if self.agent is gemini and not importer and path.name == "AGENTS.md":
            several = sum(each.name == "AGENTS.md" for each in self._owners) > 1
            if several and self._lacks(gemini, path, folder, self.root):
                return gemini.read_agents_md(self.root, cause)
        if self.agent is claude:
            if claude.ends_unclosed(read(file)[0]):
                advice = "A code fence or a comment in this file is never closed, which hides"
                return Repair(file, f"{cause} {advice} every import after it. Close it.")
            if file not in sent and (others := self._loaded_for_want_of_claude_md() - {path}):
                names = ", ".join(sorted(short_name(p, self.root) for p in others | {path}))
                advice = "A new CLAUDE.md switches off each AGENTS.md that none imports, so"
                advice += " give each of these a CLAUDE.md beside it that imports it, all at once:"
                return Repair(file, f"{cause} {advice} {names}.")
        if not self.agent.can_import(f"@{route(file, path)}", path.name):
            advice = f"{self.agent.NAME} can't import a path with a space or mark like this one's."
            return Repair(path, f"{cause} {advice} Rename it, and update whatever points to it.")
        return add_import(file, path, cause, self.root)

    def _loaded_for_want_of_claude_md(self) -> set[Path]:
        rows = (self._rows(claude, f)[p] for p, f in self._owners.items() if p.name == "AGENTS.md")
        return {row.path for row in rows if row.status in SENT and "import" not in row.reason}

    def _lacks(self, agent: ModuleType, path: Path, *starts: Path) -> bool:
        """Say whether a file's text misses an agent, whichever of these folders it starts in."""
        above = {*starts[0].parents, starts[0]}
        rows = (row for start in starts for row in self._rows(agent, start).values())
        sent = (row.path for row in rows if row.status != "ignored" or row.needs_approval)
        # A link or a copy counts too, unless it is another folder's instruction file.
        own = (p for p in sent if p == path or self._owners.get(p, self.root) in above)
        lines = self._rules(path)
        return bool(lines) and not any(holds(self._lines(each), lines) for each in own)

    def _statuses(self, agent: ModuleType, start: Path) -> dict[Path, FileStatus]:
        # Below the root, give the agent only the files on its way, to spare reading them all again.
        way = {start, *start.parents}
        near = [path for path, f in self._owners.items() if start == self.root or f in way]
        return {row.path: row for row in agent.statuses(start, self.root, near, None)}

    def _is_meant(self, *paths: Path) -> bool:
        """Say whether one of these files has the `not for` marker, with this agent's name."""
        markers = [marker for path in paths for marker in _MEANT.findall(read(path)[0])]
        words = re.findall(r"\w+", " ".join(markers).lower())
        return any(AGENTS.get(word) is self.agent for word in words)

    def _fail(self, repair: Repair, path: Path) -> None:
        # Report each file once. `See @a.md.` is already reported as the broken import `a.md.`.
        name = str(path).rstrip(PUNCTUATION)
        if name not in self._failed and not self._is_meant(path, repair.file):
            self.repairs.append(repair)
        self._failed.add(name)
