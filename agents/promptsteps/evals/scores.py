"""Scores for test runs, with 95% confidence intervals, since even fifty cases leave doubt."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from promptsteps.evals.running import Change, Result
from promptsteps.support.errors import InputError
from promptsteps.support.process import signals_postponed
from promptsteps.support.saving import save_file


class Score(NamedTuple):
    value: float
    low: float
    high: float


def pass_rate(results: list[Result]) -> Score:
    from scipy.stats import binomtest

    test = binomtest(sum(not result.faults for result in results), len(results))
    return Score(*map(float, (test.statistic, *test.proportion_ci(method="wilson"))))


def gain(old: list[Result], new: list[Result]) -> Score:
    """Return how much the pass rate rose from the run `old` to the run `new`."""
    changes = [bool(a.faults) - bool(b.faults) for a, b in zip(old, new, strict=True)]
    # Add one imaginary win and one loss. Otherwise a run with no change would claim certainty.
    size = len(changes) + 2
    won, lost = (changes.count(1) + 1) / size, (changes.count(-1) + 1) / size
    margin = 1.96 * math.sqrt((won + lost - (won - lost) ** 2) / size)
    value = sum(changes) / len(changes)
    return Score(value, max(won - lost - margin, -1), min(won - lost + margin, 1))


@dataclass
class Report:
    """The test results so far. They are saved after each question, so Ctrl-C loses none."""

    model: str
    path: Path | None = None
    runs: dict[Change, list[Result]] = field(default_factory=dict)
    complete: bool = False

    @property
    def baseline(self) -> list[Result]:
        return self.runs[Change()]

    def add(self, change: Change, result: Result) -> None:
        self.runs[change] = [*self.runs.get(change, []), result]
        self.save()

    def sizes(self) -> dict[str, int]:
        return {name: size for result in self.baseline for name, size in result.sections.items()}

    def score(self, change: Change) -> Score:
        """Return how a change to the prompt affected the fraction of test cases that passed.

        For the unchanged prompt, return the fraction itself.
        """
        done = self.runs[change]
        if change == Change():
            return pass_rate(done)
        whole = self.baseline[: len(done)]
        # When a test removes prompt text, a positive score means that the text was useful.
        return gain(whole, done) if change.templates else gain(done, whole)

    def save(self) -> None:
        if not self.path:
            return
        with signals_postponed():
            text = json.dumps(self._as_json(), indent=2, ensure_ascii=False)
            try:
                save_file(self.path, text.encode(errors="backslashreplace"))
            except OSError as error:
                raise InputError(f"Cannot write {self.path}: {error.strerror}.") from error

    def _as_json(self) -> dict[str, Any]:
        saved: dict[str, Any] = {"format": 1, "model": self.model}
        saved |= {} if self.complete else {"incomplete": True}
        for change, done in self.runs.items():
            entry = {**self.score(change)._asdict(), "cases": [asdict(each) for each in done]}
            if change.section:
                entry["tokens"] = self.sizes()[change.section]
                saved.setdefault("ablation", {})[change.section] = entry
            elif change.templates or change.lines:
                saved["compare" if change.templates else "without"] = entry
            else:
                saved |= entry
        return saved
