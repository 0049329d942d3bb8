"""`--eval`: progress, a chart, a JSON file and an exit code."""

import logging
import os
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from rich.progress import track
from rich.table import Column

from promptsteps.agent.loop import Agent
from promptsteps.errors import InputError, RunError, require
from promptsteps.evals.cases import read_cases
from promptsteps.evals.changes import check_templates, lines_holding
from promptsteps.evals.harness import Change
from promptsteps.evals.running import Evaluation
from promptsteps.evals.scores import Report, Score
from promptsteps.terminal.output import escape, log, plain_table, say, show, stderr
from promptsteps.terminal.session import finish


def evaluate(args: Namespace, build_agent: Callable[[Namespace], Agent]) -> NoReturn:
    finish(lambda: _evaluate(args, build_agent(args)))


def _evaluate(args: Namespace, agent: Agent) -> None:
    require("evals", "scipy")
    # The results of an earlier run quote the rules, so they are hidden too.
    hidden = [args.eval, args.json] if args.json else [args.eval]
    evaluation = Evaluation(agent, read_cases(args.eval), args.judge, hidden)
    if args.json and not _can_save(args.json):
        raise InputError(f"--json needs a .json file in a folder that you can write: {args.json}")
    changes = []
    if args.compare:
        check_templates(args.compare, agent, evaluation.cases)
        changes.append(Change(templates=args.compare))
    log.setLevel(logging.WARNING)
    if args.without is not None:
        for line in lines_holding(args.without, agent, evaluation.cases):
            say(f"--without drops: {line}", "dim")
        changes.append(Change(lines=args.without))

    report = Report(agent.connect().model, args.json)
    try:
        _run(evaluation, Change(), report)
        changes += [Change(section=name) for name in report.sizes()] if args.ablate else []
        for change in changes:
            _run(evaluation, change, report)
        report.complete = True
    finally:
        if report.runs:
            try:
                report.save()
            finally:  # Even on a full disk, the figures reach the screen.
                _show(report)
    if round((share := report.score(Change()).value) * 100, 6) < args.threshold:
        raise RunError(f"{share:.1%} passed, under the threshold of {args.threshold}%.")


def _run(evaluation: Evaluation, change: Change, report: Report) -> None:
    cases = evaluation.cases
    say(f"Running {len(cases)} cases: {change}", "dim")
    shown = track(cases, "", console=stderr, transient=True, disable=not stderr.is_terminal)
    for number, case in enumerate(shown):
        if change.section and change.section not in report.baseline[number].sections:
            report.add(change, report.baseline[number])  # Its prompt never had that section.
        else:
            report.add(change, evaluation.ask(case, change))


def _can_save(path: Path) -> bool:
    writable = all(os.access(each, os.W_OK) for each in (path, path.parent) if each.exists())
    return path.suffix == ".json" and path.parent.is_dir() and not path.is_dir() and writable


def _show(report: Report) -> None:
    rate, total = report.score(Change()), len(report.baseline)
    print(f"Passed {rate.value:.0%} of {total} ({rate.low:.0%} to {rate.high:.0%}).")
    for each in report.baseline:
        if each.faults:
            print(escape(f"  {each.question} {each.answer[:60]!r}: {'; '.join(each.faults)}"))
    sections = []
    for change, done in report.runs.items():
        score = report.score(change)
        short = f" ({len(done)} of {total} cases)" if len(done) < total else ""
        if change.templates:
            print(escape(f"\nWith {change}{short}: {_points(score)} points."))
        elif change.lines:
            lines = f"{change.lines!r}{short}"
            print(escape(f"\nThe lines with {lines} are worth {_points(score)} points."))
            if score.low <= 0 <= score.high:
                print("The interval includes zero, so these cases can't say that they matter.")
        elif change.section:
            sections.append((change.section + short, report.sizes()[change.section], score))
    if sections:
        _chart(sections)
    if not report.complete:
        print("\nThis run is incomplete: the figures cover only the cases that finished.")


def _chart(sections: list[tuple[str, int, Score]]) -> None:
    numbers = (Column(title, justify="right") for title in ("~Tokens", "Points (95%)"))
    table = plain_table(Column("Section", overflow="fold"), *numbers, Column("Worth", style="cyan"))
    for name, tokens, score in sorted(sections, key=lambda row: -row[2].value):
        bar = ("█" if score.value > 0 else "░") * round(abs(score.value) * 40)
        table.add_row(escape(name), str(tokens), _points(score), bar)
    print()
    show(table)


def _points(score: Score) -> str:
    return "{:+.1f} ({:+.0f} to {:+.0f})".format(*(100 * number for number in score))
