"""`--eval`: progress, a chart, a JSON file and an exit code."""

import json
import logging
import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

from rich.console import Console
from rich.progress import track
from rich.table import Column

from promptsteps import waiting
from promptsteps.agent.loop import Agent
from promptsteps.errors import InputError, RunError, require
from promptsteps.evals._compare import check_templates, lines_holding
from promptsteps.evals.cases import Case, read_cases
from promptsteps.evals.running import Evaluation, Result
from promptsteps.evals.scores import Score, gain, pass_rate
from promptsteps.terminal.output import escape, log, plain_table, say, show
from promptsteps.terminal.session import finish


def evaluate(args: Namespace, build_agent: Callable[[Namespace], Agent]) -> NoReturn:
    finish(lambda: _evaluate(args, build_agent(args)))


def _evaluate(args: Namespace, agent: Agent) -> None:
    require("evals", "scipy")
    # The results of an earlier run quote the rules, so they are hidden too.
    hidden = [args.eval, args.json] if args.json else [args.eval]
    evaluation = Evaluation(agent, read_cases(args.eval), args.judge, _progress, hidden)
    if args.json and not _can_save(args.json):
        raise InputError(f"--json needs a .json file in a folder that you can write: {args.json}")
    if args.compare:
        check_templates(args.compare, agent, evaluation.cases)
    log.setLevel(logging.WARNING)
    if args.without is not None:
        for line in lines_holding(args.without, agent, evaluation.cases):
            say(f"--without drops: {line}", "dim")
    waiting.log.setLevel(logging.WARNING)  # The progress bar takes the spinner's place.

    report: dict[str, Any] = {"format": 1, "model": agent.connect().model, "incomplete": True}
    try:
        baseline = _baseline(evaluation, report)
        if args.compare:
            _compare(evaluation, args.compare, baseline, report)
        if args.without:
            _without(evaluation, args.without, baseline, report)
        if args.ablate:
            _ablate(evaluation, baseline, report)
        del report["incomplete"]
    finally:  # An outage or Ctrl-C still leaves what had finished.
        if "cases" in report and args.json:
            args.json.write_text(json.dumps(report, indent=2, ensure_ascii=False), "utf-8")
        if "cases" in report and "incomplete" in report:
            print("\nThis run is incomplete: the figures cover only the cases that finished.")
    if round(report["value"] * 100, 6) < args.threshold:
        raise RunError(f"{report['value']:.1%} passed, under the threshold of {args.threshold}%.")


def _can_save(path: Path) -> bool:
    writable = os.access(path if path.exists() else path.parent, os.W_OK)
    return path.suffix == ".json" and path.parent.is_dir() and not path.is_dir() and writable


def _baseline(evaluation: Evaluation, report: dict[str, Any]) -> list[Result]:
    done: list[Result] = []
    try:
        done.extend(evaluation.run("the whole prompt"))
    finally:
        if done:
            report |= _entry(score := pass_rate(done), done)
            print(f"Passed {score.value:.0%} of {len(done)} ({score.low:.0%} to {score.high:.0%}).")
        for each in done:
            if each.faults:
                print(escape(f"  {each.question} {each.answer[:60]!r}: {'; '.join(each.faults)}"))
    return done


def _compare(
    evaluation: Evaluation, folder: Path, baseline: list[Result], report: dict[str, Any]
) -> None:
    done: list[Result] = []
    try:
        done.extend(evaluation.with_templates(folder))
    finally:
        if done:
            report["compare"] = _entry(change := gain(baseline[: len(done)], done), done)
            name = folder.name + _shortfall(done, baseline)
            print(escape(f"\nWith the templates in {name}: {_points(change)} points."))


def _without(
    evaluation: Evaluation, text: str, baseline: list[Result], report: dict[str, Any]
) -> None:
    done: list[Result] = []
    try:
        done.extend(evaluation.without_lines(text))
    finally:
        if done:
            report["without"] = _entry(worth := gain(done, baseline[: len(done)]), done)
            lines = f"The lines with {text!r}{_shortfall(done, baseline)}"
            print(escape(f"\n{lines} are worth {_points(worth)} points."))
            if worth.low <= 0 <= worth.high:
                print("The interval includes zero, so these cases can't say that they matter.")


def _ablate(evaluation: Evaluation, baseline: list[Result], report: dict[str, Any]) -> None:
    sizes = {name: size for result in baseline for name, size in result.sections.items()}
    runs: dict[str, list[Result]] = {name: [] for name in sizes}
    try:
        for name, done in runs.items():
            done.extend(evaluation.without(name, baseline))
    finally:
        worth = {name: gain(done, baseline[: len(done)]) for name, done in runs.items() if done}
        report["ablation"] = {n: {"tokens": sizes[n], **_entry(worth[n], runs[n])} for n in worth}
        _chart([(n + _shortfall(runs[n], baseline), sizes[n], worth[n]) for n in worth])


def _chart(rows: list[tuple[str, int, Score]]) -> None:
    numbers = (Column(title, justify="right") for title in ("~Tokens", "Points (95%)"))
    table = plain_table(Column("Section", overflow="fold"), *numbers, Column("Worth", style="cyan"))
    for name, size, worth in sorted(rows, key=lambda row: -row[2].value):
        bar = ("█" if worth.value > 0 else "░") * round(abs(worth.value) * 40)
        table.add_row(escape(name), str(size), _points(worth), bar)
    if rows:
        print()
        show(table)


def _shortfall(done: list[Result], baseline: list[Result]) -> str:
    return f" ({len(done)} of {len(baseline)} cases)" if len(done) < len(baseline) else ""


def _entry(score: Score, results: list[Result]) -> dict[str, Any]:
    return {**score._asdict(), "cases": [asdict(result) for result in results]}


def _points(score: Score) -> str:
    return "{:+.1f} ({:+.0f} to {:+.0f})".format(*(100 * number for number in score))


def _progress(cases: list[Case], label: str) -> Iterator[Case]:
    say(f"Running {len(cases)} cases: {label}", "dim")
    console = Console(stderr=True)
    yield from track(cases, "", console=console, transient=True, disable=not console.is_terminal)
