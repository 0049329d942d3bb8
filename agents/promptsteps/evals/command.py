"""The `--eval` command: check the options, run the test cases, and show the scores."""

import logging
import os
from argparse import Namespace
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NoReturn

from rich.table import Column

from promptsteps.agent import Agent, CallContext
from promptsteps.builders import Request, Section
from promptsteps.conversation import Conversation
from promptsteps.evals.cases import Case, read_cases
from promptsteps.evals.running import ROLE, USER, Change, Evaluation, Result
from promptsteps.evals.scores import Report, Score
from promptsteps.support.errors import InputError, RunError, require
from promptsteps.support.output import escape, log, plain_table, say, show
from promptsteps.support.session import finish
from promptsteps.templates import BUILT_IN, choose_template


def evaluate(
    args: Namespace, build_agent: Callable[[Namespace], Agent], allow: Collection[str] = ()
) -> NoReturn:
    """Run the cases of --eval, print the scores and exit. The tools in `allow` really run."""
    finish(lambda: _evaluate(args, build_agent(args), allow))


def _evaluate(args: Namespace, agent: Agent, allow: Collection[str]) -> None:
    if not getattr(args, "eval", None):
        raise InputError("There are no cases to run. Name their file with --eval.")
    require("evals", "scipy")
    # Don't let the model read the test cases or the saved results. Both hold the expected answers.
    hidden = [args.eval, args.json] if args.json else [args.eval]
    evaluation = Evaluation(agent, read_cases(args.eval), allow, args.judge, hidden)
    cases = dict(enumerate(evaluation.cases, 1))
    if args.case:
        if args.case not in cases:
            raise InputError(f"--case: {args.eval} has cases 1 to {len(cases)}.")
        cases = {args.case: cases[args.case]}
    if args.json and not _can_save(args.json):
        raise InputError(f"--json needs a .json file in a folder that you can write: {args.json}")
    changes = []
    if args.compare:
        check_templates(args.compare, agent, evaluation.cases)
        changes.append(Change(templates=args.compare))
    log.setLevel(logging.WARNING)
    if args.without is not None:
        dropped = lines_holding(args.without, agent, evaluation.cases)
        say("\n".join(f"--without drops: {line}" for line in dropped), "dim")
        changes.append(Change(lines=args.without, dropped=dropped))

    report = Report(agent.connect()[1], args.json)
    try:
        _run(evaluation, cases, Change(), report)
        changes += [Change(section=name) for name in report.sizes()] if args.ablate else []
        for change in changes:
            _run(evaluation, cases, change, report)
        report.complete = True
    finally:
        if report.runs:
            try:
                report.save()
            finally:  # Show the scores even if saving them failed, as on a full disk.
                _show(report)
    if round((share := report.score(Change()).value) * 100, 6) < args.threshold:
        raise RunError(f"{share:.1%} passed, under the threshold of {args.threshold}%.")


def _run(evaluation: Evaluation, cases: dict[int, Case], change: Change, report: Report) -> None:
    say(f"Running {len(cases)} case{'s' * (len(cases) > 1)}: {change}", "dim")
    for index, (number, case) in enumerate(cases.items()):
        if change.section and change.section not in report.baseline[index].sections:
            # The part to be removed isn't in this test's prompt, so reuse the earlier result.
            report.add(change, report.baseline[index])
            continue
        report.add(change, result := evaluation.ask(case, change))
        verdict, style = ("FAIL", "red") if result.faults else ("pass", "dim")
        say(f"{number:>3} {verdict}  {' '.join(_asked(result).split()):.100}", style)


def _can_save(path: Path) -> bool:
    writable = all(os.access(each, os.W_OK) for each in (path, path.parent) if each.exists())
    return path.suffix == ".json" and path.parent.is_dir() and not path.is_dir() and writable


def _show(report: Report) -> None:
    rate, total = report.score(Change()), len(report.baseline)
    print(f"Passed {rate.value:.0%} of {total} ({rate.low:.0%} to {rate.high:.0%}).")
    for each in report.baseline:
        _show_faults(each)
    sections = []
    for change, done in report.runs.items():
        score = report.score(change)
        short = f" ({len(done)} of {total} cases)" if len(done) < total else ""
        if change.templates:
            print(escape(f"\nWith {change}{short}: {_points(score)} points."))
        elif change.lines:
            _show_without(change, report, short)
        elif change.section:
            sections.append((change.section + short, report.sizes()[change.section], score))
    if sections:
        _chart(sections)
    if not report.complete:
        print("\nThis run is incomplete: the figures cover only the cases that finished.")


def _show_without(change: Change, report: Report, short: str) -> None:
    """Print how the test results changed when --without removed some lines of the prompt."""
    print(escape("\n  ".join([f"\nThe second run{short} left out these lines:", *change.dropped])))
    # Each test case runs twice: with the full prompt, then with some lines removed. Pair up the two
    # results. `strict=False` allows for missing ones, in case the second run was interrupted.
    pairs = zip(report.baseline, report.runs[change], strict=False)
    if lost := [without for whole, without in pairs if without.faults and not whole.faults]:
        print("These cases pass with those lines, and fail without them:")
    for each in lost:
        _show_faults(each)
    score = report.score(change)
    print(escape(f"The lines with {change.lines!r} are worth {_points(score)} points."))
    if score.low <= 0 <= score.high:
        few = "so few cases are little evidence. Add more cases that need these lines"
        print(f"The interval includes zero: {few if lost else 'no case needed them'}.")


def _asked(result: Result) -> str:
    return result.question if isinstance(result.question, str) else " / ".join(result.question)


def _show_faults(result: Result) -> None:
    if faults := "; ".join(f"{fault:.300}" for fault in result.faults):
        print(escape(f"  {_asked(result)} {result.answer[:60]!r}: {faults}"))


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


def check_templates(folder: Path, agent: Agent, cases: list[Case]) -> None:
    kinds = {path.stem for path in BUILT_IN.glob("*.md")}
    kinds |= {section.kind for section in _sections(agent, cases)}
    files = [
        path
        for path in sorted(folder.glob("[!.]*"))
        if path.suffix.lower() == ".md" or path.stem.lower() in kinds
        if path.is_file() and path.name.lower() != "readme.md"
    ]
    if not files:
        raise InputError(f"--compare needs a folder of templates, and {folder} has none.")
    for path in files:
        kind = path.name.lower().removesuffix(".md").removesuffix(".next")
        if kind not in kinds:
            names = ", ".join(f"{name}.md" for name in sorted(kinds))
            raise InputError(f"--compare: {path} names no section. Use one of {names}.")
        if not choose_template(kind, [folder], USER, Request(explaining=True)):
            raise InputError(
                f"--compare: {path} would not be used. Name it {kind}.md, and give it a `version`."
            )


def lines_holding(text: str, agent: Agent, cases: list[Case]) -> tuple[str, ...]:
    """Return the prompt lines that contain `text`, for the --without option to remove."""
    sections = list(_sections(agent, cases))
    found = {line: s.source for s in sections for line in s.text.split("\n") if text in line}
    if not (text.strip() and found):
        raise InputError(f"--without: no line of the prompt holds {text!r}, in that letter case.")
    # The user probably means a rule, so prefer lines that are neither headings nor made by code.
    made_by_code = ("this machine", "the registry", "a resolver", "the caller")
    rules = [line for line in found if found[line] not in made_by_code and line[0] != "#"]
    return tuple(rules or found)


def _sections(agent: Agent, cases: list[Case]) -> Iterator[Section]:
    for question in (each for case in cases for each in case.questions):
        chat = Conversation(USER, ROLE)
        ctx = CallContext(question, agent=agent, conversation=chat, offline=True, explaining=True)
        yield from agent.build_prompt(ctx).sections
