"""Scores with 95% confidence intervals. Forty cases leave a lot of doubt."""

import math
from typing import NamedTuple

from promptsteps.evals.running import Result


class Score(NamedTuple):
    value: float
    low: float
    high: float


def pass_rate(results: list[Result]) -> Score:
    from scipy.stats import binomtest

    test = binomtest(sum(not result.faults for result in results), len(results))
    return Score(*map(float, (test.statistic, *test.proportion_ci(method="wilson"))))


def gain(old: list[Result], new: list[Result]) -> Score:
    """Score how much better `new` did. Both ran the same cases, so compare them one by one."""
    changes = [bool(a.faults) - bool(b.faults) for a, b in zip(old, new, strict=True)]
    # One imagined win and one loss keep the interval open when nothing changed.
    size = len(changes) + 2
    won, lost = (changes.count(1) + 1) / size, (changes.count(-1) + 1) / size
    margin = 1.96 * math.sqrt((won + lost - (won - lost) ** 2) / size)
    value = sum(changes) / len(changes)
    return Score(value, max(won - lost - margin, -1), min(won - lost + margin, 1))
