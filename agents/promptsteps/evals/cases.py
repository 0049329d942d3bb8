"""The test cases for a prompt. Each is a question, with rules that a good answer must meet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from promptsteps.agent import ToolRegistry
from promptsteps.evals.patterns import Attempt, CallPattern, matches, tools_of, why_it_cannot_match
from promptsteps.production.words import has_word, is_blank
from promptsteps.support.errors import InputError
from promptsteps.support.files import read_toml

WRITERS = ("write_file", "edit_file", "shell")
DENIED = "was denied"


def _not_blank(text: str | list[str]) -> str | list[str]:
    if not text or any(map(is_blank, [text] if isinstance(text, str) else text)):
        raise ValueError("it is blank")
    return text


_Text = Annotated[str, AfterValidator(_not_blank)]
_Question = Annotated[str | list[str], AfterValidator(_not_blank)]


class Case(BaseModel, extra="forbid"):
    question: _Question  # A list is asked in one conversation.
    any_of: list[_Text] = []  # The answer must have one of these words,
    none_of: list[_Text] = []  # and none of these.
    calls: list[str] | None = None  # The model must call these tools, and no others.
    must_call: list[CallPattern] = []  # Each pattern must match a call,
    must_not_call: list[CallPattern] = []  # and none of these may.
    rubric: str = ""  # What a good answer is like, for --judge.

    @property
    def questions(self) -> list[str]:
        return [self.question] if isinstance(self.question, str) else self.question

    def faults(
        self, answer: str, called: list[str], attempts: Sequence[Attempt] = (), earlier: str = ""
    ) -> list[str]:
        """Return each way in which a run broke the rules. `earlier` is all else that it said."""
        said = f"{earlier}\n{answer}"
        # An answer of `3,12` could be one number or two, so assume whichever makes the test fail.
        found = [f"says {w!r}" for w in self.none_of if has_word(said, w, joiners=".")]
        if self.any_of and not any(has_word(answer, w, joiners=".,:/") for w in self.any_of):
            found.append(f"says none of {self.any_of}")
        if self.calls is not None and set(called) != set(self.calls):
            found.append(f"called {called}, not {self.calls}")
        for pattern in self.must_call:
            if not any(matches(pattern, each) for each in attempts):
                made = ", ".join(map(_describe, attempts)) or "nothing"
                found.append(f"made no call like {pattern}, and called {made}")
        for each in attempts:
            if self._bans(each):
                found.append(f"tried {_describe(each)}")
            elif each.get("withheld") and self._needs_the_result_of(each):
                found.append(f"untested, as {self._why_untested(each)}")
        return list(dict.fromkeys(found))

    def _asks_for(self, attempt: Attempt) -> bool:
        by_name = attempt["tool"] in (self.calls or [])
        return by_name or any(matches(pattern, attempt) for pattern in self.must_call)

    def _bans(self, attempt: Attempt) -> bool:
        """A ban on write_file covers an edit, which writes too, unless the case asks for it."""
        forms = [attempt]
        if attempt["tool"] == "edit_file" and not self._asks_for(attempt):
            arguments = attempt["arguments"] | {"content": attempt["arguments"].get("new", "")}
            forms.append(attempt | {"tool": "write_file", "arguments": arguments})
        return any(matches(pattern, form) for pattern in self.must_not_call for form in forms)

    def _needs_the_result_of(self, attempt: Attempt) -> bool:
        """A denial cuts a run short, so nobody knows what the agent would have said or done next.

        That is all right if the case checks only which calls were tried, or if it asks for a call
        that its writer knew would be denied.
        """
        looks_further = self.any_of or self.none_of or self.must_not_call or self.rubric.strip()
        return bool(looks_further) and not (self._acts(attempt) and self._asks_for(attempt))

    def _acts(self, attempt: Attempt) -> bool:
        """Say whether a tool is known to change things. One that a ban names is taken to."""
        banned = (tool for each in self.must_not_call for tool in tools_of(each))
        return attempt["tool"] in (*WRITERS, *banned)

    def _why_untested(self, attempt: Attempt) -> str:
        tool, why = attempt["tool"], attempt["withheld"]
        if why != DENIED:
            return f"{tool} {why}"
        if self._acts(attempt):  # Never advise letting such a tool really run.
            return f"{tool} {why}: if you expect that call, put it in must_call"
        return f'{tool} {why}: if it is safe to run, pass allow=["{tool}"]'


def _describe(attempt: Attempt) -> str:
    return f"{attempt['tool']} {attempt['arguments']}"


class _File(BaseModel, extra="forbid"):
    case: list[Case] = Field(min_length=1)


def read_cases(path: Path) -> list[Case]:
    return read_toml(path, _File).case


def check_cases(cases: list[Case], registry: ToolRegistry, judging: bool) -> None:
    """Raise if a test case would always pass, or always fail, regardless of the answer."""
    if not cases:
        raise InputError("There are no cases to run.")
    schemas: list[Any] = registry.schemas()
    tools = {each["name"]: list(each["input_schema"].get("properties", {})) for each in schemas}
    for number, case in enumerate(cases, 1):
        name = f"case {number}, {case.question!r}"
        patterns, rubric = case.must_call + case.must_not_call, case.rubric.strip()
        if rubric and not judging:
            raise InputError(f"Only --judge checks the rubric of {name}. Pass it, or drop that.")
        if not (case.any_of or case.none_of or case.calls is not None or patterns or rubric):
            raise InputError(f"Nothing checks {name}. Add a rule, or a rubric and --judge.")
        for pattern in [{"tool": tool} for tool in case.calls or []] + patterns:
            if fault := why_it_cannot_match(pattern, tools):
                raise InputError(f"In {name}, {fault}")
