"""The command `explain`: what an agent does with each instruction file of a repository."""

import json
import logging
import os
import textwrap
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from rich.table import Column

from promptsteps.explain import Fate, s07, short_name
from promptsteps.explain.finding import find
from promptsteps.explain.report import AGENTS, by_heading
from promptsteps.files import project_root
from promptsteps.prompt.sections import estimate_tokens
from promptsteps.terminal import output

SENT = ("loaded", "cut")
MAX_DIFFERENCES = 15


def explain_folder(args: Namespace) -> None:
    output.log.setLevel(logging.WARNING)  # s07 would announce each file that it loads.
    start, agent = args.folder, AGENTS[args.agent]
    root = project_root(start)
    found, faults = find(root, start)
    rows: list[Fate] = agent.fates(start, found)
    named = {row.path for row in rows}
    rows += [fault for fault in faults if fault.path not in named]
    if args.json:
        files = [
            {
                "path": _relative(row.path, root),
                "fate": row.fate,
                "reason": row.reason,
                "tokens": estimate_tokens(row.text),
            }
            for row in rows
        ]
        print(json.dumps({"root": str(root), "files": files}, indent=2))
        return
    print(output.reveal(f"{agent.NAME}, started in {start}"))
    if start != root:
        print(output.reveal(f"Paths are relative to {root}"))
    _files(rows, root)
    _headings(rows, root)
    print("\n" + textwrap.fill(f"Assumed: {agent.ASSUMES}", 80, break_on_hyphens=False))
    if agent is s07:
        _differences(start, found, root)


def _files(rows: list[Fate], root: Path) -> None:
    if not rows:
        print("\nThere are no instruction files here.")
        return
    cells = [(short_name(row.path, root), row.fate, _tokens(row.text), row.reason) for row in rows]
    _table(["File", "Fate", "~Tokens", "Why"], cells)
    if total := sum(estimate_tokens(row.text) for row in rows if row.fate in SENT):
        print(f"\nAbout {total:,} tokens are sent with every request. Tokens are estimates.")
    else:
        print("\nNone of these is sent at the start. Tokens are estimates.")


def _headings(rows: list[Fate], root: Path) -> None:
    parts = [(row.path, *part) for row in rows if row.fate in SENT for part in by_heading(row)]
    parts.sort(key=lambda part: estimate_tokens(part[2]), reverse=True)
    if cells := [
        (_tokens(text), title[:80], short_name(path, root)) for path, title, text in parts
    ]:
        _table(["~Tokens", "Heading", "File"], cells)


def _differences(start: Path, found: list[Path], root: Path) -> None:
    others = [agent for agent in AGENTS.values() if agent is not s07]
    # Reversed, so that the first row wins if an agent has two for one file.
    views = [{row.path: row.fate for row in agent.fates(start, found)[::-1]} for agent in others]
    paths = {path for view in views for path in view if path.is_relative_to(root)}
    fates = {path: [view.get(path, "ignored") for view in views] for path in sorted(paths)}
    differing = [
        (short_name(path, root), *each) for path, each in fates.items() if len(set(each)) > 1
    ]
    differing.sort(key=lambda row: not set(row[1:]) & set(SENT))
    if differing:
        print("\nThe agents differ on these. For the reasons, add --as claude, codex or gemini.")
        _table(["File", *(agent.NAME for agent in others)], differing[:MAX_DIFFERENCES])
        if rest := differing[MAX_DIFFERENCES:]:
            print(f"and {len(rest):,} more")
    elif found:
        print("\nClaude Code, Codex and Gemini CLI treat these files alike.")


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
