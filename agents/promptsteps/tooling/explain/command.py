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
from promptsteps.tooling.explain.check import Check, shared_files
from promptsteps.tooling.explain.finding import find
from promptsteps.tooling.explain.report import AGENTS, OTHERS, by_heading, compare, statuses
from promptsteps.tooling.explain.status import SENT, FileStatus, short_name

MAX_COMPARED = 20


def explain_folder(args: Namespace) -> None:
    output.log.setLevel(logging.WARNING)  # s07 would announce each file that it loads.
    start, agent = args.folder, AGENTS[args.agent or "promptsteps"]
    root = project_root(start)
    found, faults = find(root, start)
    if args.check:
        _check(args.agent, root, found)
    rows = statuses(agent, start, found, root)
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
    print(output.reveal(f"{agent.NAME}, started in {start}"))
    _files(rows, root)
    _headings(rows, root)
    print("\n" + textwrap.fill(f"Assumed: {agent.ASSUMES}", 80, break_on_hyphens=False))


def _check(named: str | None, root: Path, found: list[Path]) -> NoReturn:
    agents = [AGENTS[named]] if named else OTHERS
    checks = [Check(agent, root, found, named=bool(named)) for agent in agents]
    for check in checks:
        check.run()
    faults = [line for check in checks for line in check.faults]
    for line in faults + [line for check in checks for line in check.notes.values()]:
        print(output.reveal(line))
    missed = [check.agent for check in checks if check.faults and not check.gets_everything]
    if names := ", ".join(name for name, agent in AGENTS.items() if agent in missed):
        print(f"If that is meant, put this line in the file: <!-- promptsteps: not for {names} -->")
    if faults:
        sys.exit(1)
    print(_what_was_checked(checks, bool(shared_files(found))))
    sys.exit(0)


def _what_was_checked(checks: list[Check], has_agents_md: bool) -> str:
    def names(chosen: list[Check], last: str) -> str:
        *first, final = (check.agent.NAME for check in chosen)
        return f"{', '.join(first)} {last} {final}" if first else final

    words = [f"No file that {names(checks, 'or')} reads is cut or broken."]
    if not has_agents_md:
        return f"{words[0]} There is no AGENTS.md to follow."
    if reached := [check for check in checks if check.gets_everything]:
        words.append(f"AGENTS.md and its imports reach {names(reached, 'and')}.")
    if others := [check for check in checks if not check.gets_everything]:
        who = names(others, "or")
        words.append(f"Not all of AGENTS.md reaches {who}, and nothing here asks that it should.")
    return " ".join(words)


def _compare(start: Path, found: list[Path], root: Path) -> None:
    if cells := [
        (short_name(path, root), *each) for path, each in compare(start, found, root).items()
    ]:
        print("Which agent gets the text of each file? For the reasons, add --as AGENT.")
        _table(["File", *(agent.NAME for agent in OTHERS)], cells[:MAX_COMPARED])
        print(f"and {len(cells) - MAX_COMPARED:,} more\n" if cells[MAX_COMPARED:] else "")


def _files(rows: list[FileStatus], root: Path) -> None:
    if not rows:
        print("\nThere are no instruction files here.")
        return
    cells = [
        (short_name(row.path, root), row.status, _tokens(row.text), row.reason) for row in rows
    ]
    _table(["File", "Fate", "~Tokens", "Why"], cells)
    if stopping := [short_name(row.path, root) for row in rows if row.stops]:
        print(f"\nNothing is sent until you mend {output.reveal(stopping[0])}.")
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
