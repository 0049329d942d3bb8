"""`explain --check`: does AGENTS.md reach each agent, and does any file arrive broken?"""

import os
import re
from functools import cache
from pathlib import Path
from types import ModuleType

from promptsteps.tooling.explain.finding import find_imports
from promptsteps.tooling.explain.report import AGENTS, why_not_imported
from promptsteps.tooling.explain.status import FileStatus, owner, read, rules_in, short_name

_RENAME = "no agent looks for this name: rename it to AGENTS.md"
_MEANT = re.compile(r"<!--\s*promptsteps:\s*not for\b([^>]*)-->", re.IGNORECASE)


class Check:
    """One agent in one repository. No home file is read, so every machine gets the same result."""

    def __init__(self, agent: ModuleType, root: Path, found: list[Path], named: bool) -> None:
        self.agent, self.root, self.named = agent, root, named  # `named` by --as.
        self.faults: list[str] = []
        self.notes: dict[Path, str] = {}  # Differences that fail nothing.
        self.gets_everything = True
        self._owners = {path: owner(path) for path in found}  # Each file's folder.
        self._shared = shared_files(found)
        self._failed: set[str] = set()
        self._start_in = cache(self._statuses)

    def run(self) -> None:
        folders = sorted({self.root, *self._owners.values()})
        for start in folders:
            for row in self._start_in(start).values():
                if row.lost:
                    self._fail(row.path, row.reason, start)
        own = [f for f in folders if any(os.path.lexists(f / n) for n in self.agent.OWN_FILES)]
        for path in self._shared:
            self._follow(path, own)
        if own or self.named or any(self._arrives(path, path.parent) for path in self._shared):
            for path in self._owners:
                if path.name in ("CLAUDE.md", "GEMINI.md") and not rules_in(path):  # Only imports.
                    self._note_imports_of(path)

    def _follow(self, path: Path, own: list[Path]) -> None:
        """Check that one AGENTS.md and its imports arrive. `own` has the agent's own folders."""
        folder, set_up = path.parent, bool(own) or self.named
        if not self._arrives(path, folder, self.root):
            self._miss(path, self._reason(path, folder), folder, set_up, meant_by=[path])
            return
        for start in own:  # A file of the agent's own, further down, may shut this one out.
            shut_out = folder in start.parents and not self._arrives(path, start)
            if shut_out and not self._start_in(start)[path].needs_approval:
                self._miss(path, self._reason(path, start), start, set_up, meant_by=[path])
        for target, importer in find_imports([path], self.root).items():
            if not self._arrives(target, folder, self.root):
                rows = self._start_in(folder)
                if rows[path].status == "ignored" and not rules_in(path):
                    self._miss(path, self._reason(path, folder), folder, set_up, meant_by=[path])
                elif target in rows and target not in self._owners:
                    self._miss(target, rows[target].reason, folder, set_up, [path, target])
                else:
                    why = why_not_imported(self.agent, importer, rows, self.root)
                    self._miss(target, why, folder, set_up, meant_by=[path, target])

    def _note_imports_of(self, path: Path) -> None:
        """Name the rules that another agent's file imports, and that this agent lacks."""
        for target in find_imports([path], self.root):
            if target in self._shared or self._is_meant(target):
                continue
            if not self._arrives(target, owner(path), self.root):
                why = f"only {short_name(path, self.root)} imports it"
                self._note(target, f"{why}, so {self.agent.NAME} doesn't get it")

    def _miss(self, path: Path, why: str, start: Path, set_up: bool, meant_by: list[Path]) -> None:
        self.gets_everything = False
        if any(map(self._is_meant, meant_by)) or why.startswith("AGENTS.override.md replaces"):
            self._note(path, f"it is not meant for {self.agent.NAME}")
        elif set_up:
            self._fail(path, why, start)
        elif path not in self._shared:  # It reads AGENTS.md, and misses an import.
            self._note(path, f"{why} (nothing here is set up for {self.agent.NAME})")

    def _arrives(self, path: Path, *starts: Path) -> bool:
        """Say whether a file's rules reach an agent that starts in any of these folders."""
        rules = rules_in(path)
        for rows in map(self._start_in, starts):
            if not rules or (path in rows and rows[path].status != "ignored"):
                return True  # With no rules of its own, only its imports matter.
            # A link or a copy counts too, unless it is another folder's instruction file.
            sent = (row.path for row in rows.values() if row.status != "ignored")
            above = set(path.parents)
            copies = (each for each in sent if self._owners.get(each, self.root) in above)
            if any(f"\n{rules}\n" in f"\n{rules_in(each)}\n" for each in copies):
                return True
        return False

    def _reason(self, path: Path, start: Path) -> str:
        return self._start_in(start)[path].reason if path.name == "AGENTS.md" else _RENAME

    def _statuses(self, start: Path) -> dict[Path, FileStatus]:
        # Below the root, give the agent only the files on its way, to spare reading them all again.
        way = {start, *start.parents}
        near = [path for path, f in self._owners.items() if start == self.root or f in way]
        return {row.path: row for row in self.agent.statuses(start, near, None)}

    def _is_meant(self, path: Path) -> bool:
        words = re.findall(r"\w+", " ".join(_MEANT.findall(read(path)[0])).lower())
        return any(AGENTS.get(word) is self.agent for word in words)

    def _fail(self, path: Path, why: str, start: Path) -> None:
        # Report each file once. `See @a.md.` is already reported as the broken import `a.md.`.
        if (name := str(path).rstrip(".,;:!?)。，")) not in self._failed:
            self._failed.add(name)
            where = f"{self.agent.NAME}, started in {short_name(start, self.root)}/"
            self.faults.append(f"{short_name(path, self.root)}: {why} ({where})")

    def _note(self, path: Path, why: str) -> None:
        if str(path) not in self._failed:
            self.notes.setdefault(path, f"Note: {short_name(path, self.root)}: {why}")


def shared_files(found: list[Path]) -> list[Path]:
    """Return each AGENTS.md, which is meant for every agent, and each that is nearly so named."""
    names = ("agents.md", "agents.md.txt")
    return [path for path in found if path.name.lower() in names and owner(path) == path.parent]
