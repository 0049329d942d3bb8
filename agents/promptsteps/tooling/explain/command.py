"""The command `explain`: what an agent does with each instruction file of a repository."""

import json
import logging
import os
import sys
import textwrap
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from rich.table import Column

from promptsteps.support import output
from promptsteps.support.content import estimate_tokens
from promptsteps.support.files import project_root
from promptsteps.tooling.explain.check import Check, near_misses
from promptsteps.tooling.explain.finding import find, loads_by_luck
from promptsteps.tooling.explain.report import AGENTS, OTHERS, by_heading, compare, statuses
from promptsteps.tooling.explain.status import SENT, FileStatus, Repair, owner, read, short_name

MAX_COMPARED = 20
VERSIONS = f"This describes {', '.join(agent.VERSION for agent in OTHERS)}."

NO_GIT = (
    "Note: there is no .git here, and the check assumes one. Until you run git init, Codex, "
    "Gemini CLI and promptsteps miss the rules above the folder where they start."
)


def explain_folder(args: Namespace) -> None:
    output.log.setLevel(logging.WARNING)  # s07 would announce each file that it loads.
    start, agent = args.folder, AGENTS[args.agent or "promptsteps"]
    root = project_root(start)
    found, faults = find(root, start)
    if args.check:
        _check(args.agent, root, found)
    rows = statuses(agent, start, found, root) if args.agent or args.json else []
    named = {row.path for row in rows}
    rows += [fault for fault in faults if fault.path not in named]
    if args.json:
        files = [
            {
                "path": _relative(row.path, root),
                "fate": row.status,
                "reason": row.reason,
                "tokens": estimate_tokens(row.text),
            }
            for row in rows
        ]
        print(json.dumps({"root": str(root), "files": files, "assumed": agent.ASSUMES}, indent=2))
        return
    if start != root:
        print(output.reveal(f"Paths are relative to {root}"))
    if not args.agent:
        _compare(start, found, root)
        return
    print(output.reveal(f"{agent.NAME}, started in {start}"))
    _files(rows, root)
    _headings(rows, root)
    print("\n" + textwrap.fill(f"Assumed: {agent.ASSUMES}", 80, break_on_hyphens=False))


def _check(named: str | None, root: Path, found: list[Path]) -> NoReturn:
    agents = [AGENTS[named]] if named else OTHERS
    checks = [Check(agent, root, found, named=bool(named)) for agent in agents]
    # A misnamed file changes what every agent gets, so it comes before all else.
    repairs = near_misses(found, root) or _first_steps(checks)
    for each in repairs:
        lines = [f"{short_name(each.file, root)}: {each.advice}", *each.paste.splitlines()]
        print(*map(output.reveal, lines), "", sep="\n")
    for note in (note for check in checks for note in check.notes.values()):
        print(output.reveal(f"Note: {note}."))
    if not os.path.lexists(root / ".git") and any(owner(path) != root for path in found):
        print(NO_GIT)
    if names := ", ".join(n for n in AGENTS for c in checks if c.repairs and c.agent is AGENTS[n]):
        marker = f"<!-- promptsteps: not for {names} -->"
        print(f"If an agent is meant to miss some rules, add this to their file: {marker}")
    again = "Make these repairs, then run the check again: it may have more to say."
    print(again if repairs else _what_was_checked(checks))
    print(VERSIONS)
    sys.exit(int(bool(repairs)))


def _first_steps(checks: list[Check]) -> list[Repair]:
    """Choose the repairs to print: those nearest the root, and one line to paste in each file."""
    repairs = [each for check in checks for each in check.repairs]
    first = min((each.rank for each in repairs if each.rank), default=0)
    chosen: list[Repair] = []
    for each in repairs:
        is_second_edit = each.paste and each.file in (other.file for other in chosen)
        if each.rank <= first and each not in chosen and not is_second_edit:
            chosen.append(each)
    return chosen


def _what_was_checked(checks: list[Check]) -> str:
    words = ["The check passed."]
    if not any(check.reached for check in checks):
        return f"{words[0]} There is no AGENTS.md with any rule in it."
    for check in checks:
        share = "all" if all(check.reached) else "a part" if any(check.reached) else "none"
        words.append(f"{check.agent.NAME} gets {share} of AGENTS.md.")
    if not all(all(check.reached) for check in checks):
        words.append("An agent may get less if it isn't set up here, or if the gap is meant.")
    return " ".join(words)


def _compare(start: Path, found: list[Path], root: Path) -> None:
    """Print which of the three agents gets each text, and what the texts cost."""
    fates = compare(start, found, root)
    if not fates:
        print("There are no instruction files with any rules here.")
        return
    cells = [(short_name(p, root), *each, _tokens(read(p)[0])) for p, each in fates.items()]
    print("Which agent gets the text of each file? For the reasons, add --as AGENT.")
    _table(["File", *(agent.NAME for agent in OTHERS), "~Tokens"], cells[:MAX_COMPARED])
    print(f"and {len(cells) - MAX_COMPARED:,} more\n" if cells[MAX_COMPARED:] else "")
    sent: dict[Path, FileStatus] = {}
    for agent in OTHERS:
        rows = [row for row in statuses(agent, start, found, root) if row.status in SENT]
        sent |= {row.path.resolve(): row for row in rows}
        total = _tokens("".join(row.text for row in rows))
        print(f"{agent.NAME} sends about {total} tokens of instructions with every request.")
    _headings(list(sent.values()), root)
    for path in filter(loads_by_luck, found):
        print(output.reveal(f"{short_name(path, root)} loads on this disk, and not on Linux."))
    print(f"\n{VERSIONS}")


def _files(rows: list[FileStatus], root: Path) -> None:
    if not rows:
        print("\nThere are no instruction files here.")
        return
    cells = [
        (short_name(row.path, root), row.status, _tokens(row.text), row.reason) for row in rows
    ]
    _table(["File", "Fate", "~Tokens", "Why"], cells)
    if stopping := [short_name(row.path, root) for row in rows if row.stops]:
        print(f"\nNothing is sent until you fix {output.reveal(stopping[0])}.")
    elif total := sum(estimate_tokens(row.text) for row in rows if row.status in SENT):
        print(f"\nAbout {total:,} tokens are sent with every request. Tokens are estimates.")
    else:
        print("\nNone of these is sent at the start. Tokens are estimates.")


def _headings(rows: list[FileStatus], root: Path) -> None:
    parts = [(row.path, *part) for row in rows if row.status in SENT for part in by_heading(row)]
    parts.sort(key=lambda part: estimate_tokens(part[2]), reverse=True)
    if cells := [
        (_tokens(text), title[:80], short_name(path, root)) for path, title, text in parts
    ]:
        _table(["~Tokens", "Heading", "File"], cells)


def _table(titles: list[str], rows: Sequence[Sequence[str]]) -> None:
    table = output.plain_table(
        *(Column(t, overflow="fold", justify="right" if t == "~Tokens" else "left") for t in titles)
    )
    for row in rows:
        table.add_row(*map(output.reveal, row))
    print()
    output.show(table)


def _tokens(text: str) -> str:
    return f"{estimate_tokens(text):,}"


def _relative(path: Path, root: Path) -> str:
    same_drive = path.drive == root.drive
    return (Path(os.path.relpath(path, root)) if same_drive else path).as_posix()
