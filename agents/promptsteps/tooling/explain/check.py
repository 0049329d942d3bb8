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

from promptsteps.support.front_matter import BLOCK
from promptsteps.tooling.explain import codex
from promptsteps.tooling.explain.finding import find_imports, proper_name
from promptsteps.tooling.explain.repairs import add_import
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
# These lines are no rules: a heading, a line of imports, a line with no word, the sentence that
# `/init` writes, and a signpost such as "Follow AGENTS.md."
_NO_RULE = re.compile(
    r"#+ .*|(@\S+ )*@\S+|\W*|This file provides guidance .*|.*(AGENTS|CLAUDE|GEMINI)\.md.*"
)


def rules_of(path: Path) -> dict[str, str]:
    """Map each rule of a file, without its bullet and spacing, to its line as written."""
    text = re.sub(r"(?s)<!--.*?-->", "", BLOCK.sub("", read(path)[0].removeprefix("\ufeff")))
    lines = {" ".join(line.split()).lstrip("-*+ "): line for line in text.splitlines()}
    return {rule: line for rule, line in lines.items() if not _NO_RULE.fullmatch(rule)}


def near_misses(found: list[Path], root: Path) -> list[Repair]:
    """Return a repair for each file such as `agents.md`, which no agent looks for."""
    repairs = []
    for path in found:
        name = proper_name(path.name)
        if name and path.with_name(name) not in found and not _MEANT.search(read(path)[0]):
            command = ["mv", short_name(path, root), short_name(path.with_name(name), root)]
            advice = "no agent looks for this name. To rename it, run this at the root:"
            repairs.append(Repair(path, advice, shlex.join(command)))
    return repairs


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
        on_top = bool(self._rules(shared)) and not self._lacking(giver, shared, self.root)
        for path, row in self._rows(giver, self.root).items():
            is_own = not real(path).name.startswith(("AGENTS.", "CLAUDE.local"))
            if row.status in SENT and is_own and self._owners.get(path) == self.root:
                self._follow(path, meant=on_top and giver is not self.agent)

    def _follow(self, source: Path, meant: bool = False) -> None:
        """Check that the rules of one file, and of its imports, arrive."""
        folder = owner(source)
        imports = find_imports([source], self.root)
        for path in [source, *(each for each in imports if each.suffix in (".md", ".mdc", ".txt"))]:
            missed = self._lacking(self.agent, path, folder, self.root)
            if source.name == "AGENTS.md" and self._rules(path):
                self.reached.append(not missed)
            if missed:
                self._miss(path, source, imports, folder, meant)
        if not self._lacking(self.agent, source, folder):
            for start in self._own:  # An agent's own file, further down, may shut the source out.
                if folder in start.parents and self._lacking(self.agent, source, start):
                    self._miss(source, source, imports, start, meant)

    def _miss(
        self, path: Path, source: Path, imports: dict[Path, Path], start: Path, meant: bool
    ) -> None:
        rows, name = self._rows(self.agent, start), short_name(path, self.root)
        is_sent = real(source) in {real(p) for p, row in rows.items() if row.status != "ignored"}
        if not is_sent and self.agent is not codex:
            path = source  # Once the source arrives, it brings its imports along.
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
            cause = f"{self.agent.NAME} doesn't get {short_name(path, self.root)} ({why})."
            if self.agent is codex:
                lines = self._lacking(codex, path, start)
                repair = codex.bring_in(path, lines, bool(imports), start, self.root, cause)
            else:
                sent = [p for p in rows if rows[p].status in SENT and self._owners.get(p) == start]
                shared = [p for p in sent if p.name in ("AGENTS.md", self.agent.OWN_FILES[0])]
                file = source if is_sent else [*shared, start / self.agent.OWN_FILES[0]][0]
                repair = add_import(file, path, cause)
            self._fail(repair, path)
        elif is_sent and not is_set_up:
            self.notes[path] = f"{name} misses {self.agent.NAME}, which isn't set up here ({why})"

    def _lacking(self, agent: ModuleType, path: Path, *starts: Path) -> list[str]:
        """Return a file's lines that miss an agent, whichever of these folders it starts in."""
        lacking: list[str] = []
        for start in starts:
            rows = self._rows(agent, start).values()
            sent = [row.path for row in rows if row.status != "ignored" or row.needs_approval]
            # A link or a copy counts too, unless it is another folder's instruction file.
            above = {*starts[0].parents, starts[0]}
            own = (p for p in sent if p == path or self._owners.get(p, self.root) in above)
            got = {rule for each in own for rule in self._rules(each)}
            lacking = [line for rule, line in self._rules(path).items() if rule not in got]
            if not lacking:
                break
        return lacking

    def _statuses(self, agent: ModuleType, start: Path) -> dict[Path, FileStatus]:
        # Below the root, give the agent only the files on its way, to spare reading them all again.
        way = {start, *start.parents}
        near = [path for path, f in self._owners.items() if start == self.root or f in way]
        return {row.path: row for row in agent.statuses(start, near, None)}

    def _is_meant(self, *paths: Path) -> bool:
        """Say whether one of these files has the `not for` marker, with this agent's name."""
        markers = [marker for path in paths for marker in _MEANT.findall(read(path)[0])]
        words = re.findall(r"\w+", " ".join(markers).lower())
        return any(AGENTS.get(word) is self.agent for word in words)

    def _fail(self, repair: Repair, path: Path) -> None:
        # Report each file once. `See @a.md.` is already reported as the broken import `a.md.`.
        name = str(path).rstrip(".,;:!?)。，")
        if name not in self._failed and not self._is_meant(path, repair.file):
            self.repairs.append(repair)
        self._failed.add(name)
