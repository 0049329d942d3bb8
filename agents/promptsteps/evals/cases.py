"""The golden set: questions, and the rules that a good answer meets."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from promptsteps.production.words import has_word, is_blank
from promptsteps.support.errors import InputError
from promptsteps.support.files import read_toml


def _not_blank(text: str) -> str:
    if is_blank(text):
        raise ValueError("it is blank")
    return text


_Text = Annotated[str, AfterValidator(_not_blank)]


class Case(BaseModel, extra="forbid"):
    question: _Text
    any_of: list[_Text] = []  # The answer holds one of these,
    none_of: list[_Text] = []  # and none of these.
    calls: list[str] | None = None  # Exactly these tools are called. `[]` means none.
    rubric: str = ""  # For the model judge.

    def faults(self, answer: str, called: list[str]) -> list[str]:
        # `3.12` doesn't hold the word 12. `3,12` might, so it fails both kinds of rule.
        found = [f"says {w!r}" for w in self.none_of if has_word(answer, w, joiners=".")]
        if self.any_of and not any(has_word(answer, w, joiners=".,:/") for w in self.any_of):
            found.append(f"says none of {self.any_of}")
        if self.calls is not None and set(called) != set(self.calls):
            found.append(f"called {called}, not {self.calls}")
        return found


class _File(BaseModel, extra="forbid"):
    case: list[Case] = Field(min_length=1)


def read_cases(path: Path) -> list[Case]:
    return read_toml(path, _File).case


def check_cases(cases: list[Case], tools: Collection[str], judging: bool) -> None:
    """Refuse a case whose outcome is settled before the model is asked."""
    if not cases:
        raise InputError("There are no cases to run.")
    for number, case in enumerate(cases, 1):
        name = f"case {number}, {case.question!r}"
        judged = judging and case.rubric.strip()
        if not (case.any_of or case.none_of or case.calls is not None or judged):
            raise InputError(f"Nothing checks {name}. Add a rule, or a rubric and --judge.")
        if unknown := [tool for tool in case.calls or [] if tool not in tools]:
            raise InputError(f"In {name}, {unknown[0]!r} is no tool. Use one of {list(tools)}.")
