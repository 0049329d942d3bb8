"""`--eval`: progress, a chart, a JSON file and an exit code."""

import json
import logging
import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

from rich.progress import track
from rich.table import Column

from promptsteps.agent.loop import Agent
from promptsteps.errors import InputError, RunError, require
from promptsteps.evals.cases import Case, read_cases
from promptsteps.evals.changes import check_templates, lines_holding
from promptsteps.evals.running import Evaluation, Result
from promptsteps.evals.scores import Score, gain, pass_rate
from promptsteps.terminal.output import escape, log, plain_table, say, show, stderr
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

    report: dict[str, Any] = {"format": 1, "model": agent.connect().model, "incomplete": True}
    # Each run adds its results here one by one, so an outage or Ctrl-C leaves what had finished.
    baseline: list[Result] = []
    compared: list[Result] = []
    shortened: list[Result] = []
    ablated: dict[str, list[Result]] = {}
    try:
        baseline.extend(evaluation.run("the whole prompt"))
        compared.extend(evaluation.with_templates(args.compare) if args.compare else [])
        shortened.extend(evaluation.without_lines(args.without) if args.without else [])
        for name in _sizes(baseline) if args.ablate else []:
            ablated.setdefault(name, []).extend(evaluation.without(name, baseline))
        del report["incomplete"]
    finally:
        if baseline:
            report |= _show_baseline(baseline)
        if compared:
            report["compare"] = _show_comparison(args.compare, compared, baseline)
        if shortened:
            report["without"] = _show_without(args.without, shortened, baseline)
        if ablated:
            report["ablation"] = _show_ablation(ablated, baseline)
        if baseline and args.json:
            args.json.write_text(json.dumps(report, indent=2, ensure_ascii=False), "utf-8")
        if baseline and "incomplete" in report:
            print("\nThis run is incomplete: the figures cover only the cases that finished.")
    if round(report["value"] * 100, 6) < args.threshold:
        raise RunError(f"{report['value']:.1%} passed, under the threshold of {args.threshold}%.")


def _can_save(path: Path) -> bool:
    writable = os.access(path if path.exists() else path.parent, os.W_OK)
    return path.suffix == ".json" and path.parent.is_dir() and not path.is_dir() and writable


def _show_baseline(done: list[Result]) -> dict[str, Any]:
    score = pass_rate(done)
    print(f"Passed {score.value:.0%} of {len(done)} ({score.low:.0%} to {score.high:.0%}).")
    for each in done:
        if each.faults:
            print(escape(f"  {each.question} {each.answer[:60]!r}: {'; '.join(each.faults)}"))
    return _entry(score, done)


def _show_comparison(folder: Path, done: list[Result], baseline: list[Result]) -> dict[str, Any]:
    change, name = gain(baseline[: len(done)], done), folder.name + _shortfall(done, baseline)
    print(escape(f"\nWith the templates in {name}: {_points(change)} points."))
    return _entry(change, done)


def _show_without(text: str, done: list[Result], baseline: list[Result]) -> dict[str, Any]:
    worth, lines = gain(done, baseline[: len(done)]), f"{text!r}{_shortfall(done, baseline)}"
    print(escape(f"\nThe lines with {lines} are worth {_points(worth)} points."))
    if worth.low <= 0 <= worth.high:
        print("The interval includes zero, so these cases can't say that they matter.")
    return _entry(worth, done)


def _show_ablation(runs: dict[str, list[Result]], baseline: list[Result]) -> dict[str, Any]:
    sizes = _sizes(baseline)
    worth = {name: gain(done, baseline[: len(done)]) for name, done in runs.items() if done}
    numbers = (Column(title, justify="right") for title in ("~Tokens", "Points (95%)"))
    table = plain_table(Column("Section", overflow="fold"), *numbers, Column("Worth", style="cyan"))
    for name, score in sorted(worth.items(), key=lambda row: -row[1].value):
        bar = ("█" if score.value > 0 else "░") * round(abs(score.value) * 40)
        label = escape(name + _shortfall(runs[name], baseline))
        table.add_row(label, str(sizes[name]), _points(score), bar)
    if worth:
        print()
        show(table)
    return {name: {"tokens": sizes[name], **_entry(worth[name], runs[name])} for name in worth}


def _sizes(results: list[Result]) -> dict[str, int]:
    return {name: size for result in results for name, size in result.sections.items()}


def _shortfall(done: list[Result], baseline: list[Result]) -> str:
    return f" ({len(done)} of {len(baseline)} cases)" if len(done) < len(baseline) else ""


def _entry(score: Score, results: list[Result]) -> dict[str, Any]:
    return {**score._asdict(), "cases": [asdict(result) for result in results]}


def _points(score: Score) -> str:
    return "{:+.1f} ({:+.0f} to {:+.0f})".format(*(100 * number for number in score))


def _progress(cases: list[Case], label: str) -> Iterator[Case]:
    say(f"Running {len(cases)} cases: {label}", "dim")
    yield from track(cases, "", console=stderr, transient=True, disable=not stderr.is_terminal)
