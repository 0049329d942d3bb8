"""The command `explain`: what an agent does with each instruction file of a repository."""

import json
import logging
import os
import sys
import textwrap
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from rich.table import Column

from promptsteps.support import output
from promptsteps.support.content import estimate_tokens
from promptsteps.support.files import project_root
from promptsteps.tooling.explain.finding import find, find_above
from promptsteps.tooling.explain.report import AGENTS, OTHERS, by_heading, compare, losses
from promptsteps.tooling.explain.status import SENT, FileStatus, short_name

MAX_COMPARED = 20


def explain_folder(args: Namespace) -> None:
    output.log.setLevel(logging.WARNING)  # s07 would announce each file that it loads.
    start, agent = args.folder, AGENTS[args.agent or "promptsteps"]
    root = project_root(start)
    found, faults = find(root, start)
    if args.check:
        _check([agent] if args.agent else OTHERS, root, found)
    rows: list[FileStatus] = agent.statuses(start, found + find_above(root), Path.home())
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


def _check(agents: list[ModuleType], root: Path, found: list[Path]) -> NoReturn:
    lines = [
        f"{short_name(row.path, root)}: {row.reason} ({agent.NAME}, started in "
        f"{short_name(start, root)}/)"
        for agent in agents
        for start, row in losses(agent, root, found)
    ]
    for line in lines or ["No rule is lost by accident."]:
        print(output.reveal(line))
    sys.exit(1 if lines else 0)


def _compare(start: Path, found: list[Path], root: Path) -> None:
    if cells := [(short_name(path, root), *each) for path, each in compare(start, found).items()]:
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
