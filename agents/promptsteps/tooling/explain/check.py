"""`explain --check`: does AGENTS.md reach each agent, and does any file arrive broken?"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from promptsteps.tooling.explain.finding import find_imports
from promptsteps.tooling.explain.report import AGENTS, why_not_imported
from promptsteps.tooling.explain.status import FileStatus, owner, read, rules_in, short_name

_RENAME = "no agent looks for this name: rename it to AGENTS.md"
_MEANT = re.compile(r"<!--\s*promptsteps:\s*not for\b([^>]*)-->", re.IGNORECASE)


@dataclass
class Check:
    """One agent in one repository. No home file is read, so every machine gets the same result."""

    agent: ModuleType
    root: Path
    found: list[Path]
    named: bool  # By --as.
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # Differences that fail nothing.
    gets_everything: bool = True
    _rows: dict[Path, dict[Path, FileStatus]] = field(default_factory=dict)  # By starting folder.
    _reported: set[Path] = field(default_factory=set)

    def run(self) -> None:
        folders = sorted({self.root, *map(owner, self.found)})
        for start in folders:
            for row in self._start_in(start).values():
                if row.lost:
                    self._fail(row.path, row.reason, start)
        own = [f for f in folders if any(os.path.lexists(f / n) for n in self.agent.OWN_FILES)]
        for path in shared_files(self.found):
            self._follow(path, own)
        for path in self.found:
            if path.name in ("CLAUDE.md", "GEMINI.md") and not rules_in(path):  # Only imports.
                self._note_imports_of(path, set_up=bool(own) or self.named)

    def _follow(self, path: Path, own: list[Path]) -> None:
        """Check that one AGENTS.md and its imports arrive. `own` has the agent's own folders."""
        folder, set_up = path.parent, bool(own) or self.named
        if not self._arrives(path, self.root, folder):
            self._miss(path, self._reason(path, folder), folder, set_up, meant_by=[path])
            return
        for start in own:  # A file of the agent's own, further down, may shut this one out.
            shut_out = folder in start.parents and not self._arrives(path, start)
            if shut_out and not self._start_in(start)[path].needs_approval:
                self._miss(path, self._reason(path, start), start, set_up, meant_by=[path])
        for target, importer in find_imports([path], self.root).items():
            if not self._arrives(target, self.root, folder):
                rows = self._start_in(folder)
                if rows[path].status == "ignored" and not rules_in(path):
                    self._miss(path, self._reason(path, folder), folder, set_up, meant_by=[path])
                elif target in rows and target not in self.found:
                    self._miss(target, rows[target].reason, folder, set_up, [path, target])
                else:
                    why = why_not_imported(self.agent, importer, rows, self.root)
                    self._miss(target, why, folder, set_up, meant_by=[path, target])

    def _note_imports_of(self, path: Path, set_up: bool) -> None:
        """Name the rules that another agent's file imports, if this one is used and lacks them."""
        used = set_up or any(self._arrives(each, each.parent) for each in shared_files(self.found))
        for target in find_imports([path], self.root) if used else []:
            arrives = self._arrives(target, self.root, owner(path))
            if not (arrives or self._is_meant(target) or target in shared_files(self.found)):
                why = f"only {short_name(path, self.root)} imports it"
                self._note(target, f"{why}, so {self.agent.NAME} doesn't get it")

    def _miss(self, path: Path, why: str, start: Path, set_up: bool, meant_by: list[Path]) -> None:
        self.gets_everything = False
        if any(map(self._is_meant, meant_by)) or why.startswith("AGENTS.override.md replaces"):
            self._note(path, f"it is not meant for {self.agent.NAME}")
        elif set_up:
            self._fail(path, why, start)
        elif path not in shared_files(self.found):  # It reads AGENTS.md, and misses an import.
            self._note(path, f"{why} (nothing here is set up for {self.agent.NAME})")

    def _arrives(self, path: Path, *starts: Path) -> bool:
        """Say whether a file's rules reach an agent that starts in any of these folders."""
        rows = [row for start in starts for row in self._start_in(start).values()]
        sent = [row.path for row in rows if row.status != "ignored"]
        if path in sent or not (rules := rules_in(path)):  # Its imports are checked by themselves.
            return True
        # A link or a copy counts too, unless it is another folder's instruction file.
        copies = (p for p in sent if p not in self.found or path.is_relative_to(owner(p)))
        return any(f"\n{rules}\n" in f"\n{rules_in(each)}\n" for each in copies)

    def _reason(self, path: Path, start: Path) -> str:
        return self._start_in(start)[path].reason if path.name == "AGENTS.md" else _RENAME

    def _start_in(self, start: Path) -> dict[Path, FileStatus]:
        if start not in self._rows:
            # Give it only the files on the way, or a large repository would be read once a folder.
            near = [p for p in self.found if start == self.root or start.is_relative_to(owner(p))]
            self._rows[start] = {row.path: row for row in self.agent.statuses(start, near, None)}
        return self._rows[start]

    def _is_meant(self, path: Path) -> bool:
        words = re.findall(r"\w+", " ".join(_MEANT.findall(read(path)[0])).lower())
        return any(AGENTS.get(word) is self.agent for word in words)

    def _fail(self, path: Path, why: str, start: Path) -> None:
        if self._is_news(path):
            where = f"{self.agent.NAME}, started in {short_name(start, self.root)}/"
            self.faults.append(f"{short_name(path, self.root)}: {why} ({where})")

    def _note(self, path: Path, why: str) -> None:
        if self._is_news(path):
            self.notes.append(f"Note: {short_name(path, self.root)}: {why}")

    def _is_news(self, path: Path) -> bool:
        """Report each file once. `See @a.md.` is already reported as the broken import `a.md.`."""
        names = {str(each).rstrip(".,;:!?)。，") for each in self._reported}
        self._reported.add(path)
        return str(path) not in names


def shared_files(found: list[Path]) -> Iterator[Path]:
    """Yield each AGENTS.md, which is meant for every agent, and each that is nearly so named."""
    names = ("agents.md", "agents.md.txt")
    return (path for path in found if path.name.lower() in names and owner(path) == path.parent)
