"""Running the golden set, with the whole prompt and with a part of it changed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from promptsteps.agent.conversation import Conversation
from promptsteps.agent.loop import Agent
from promptsteps.agent.wording import Templates
from promptsteps.errors import RunError, UnavailableError
from promptsteps.evals.cases import Case, check_cases, read_cases
from promptsteps.evals.harness import ROLE, USER, DropLines, Hide, ReadOnly, Watch, masked
from promptsteps.evals.judge import judge


@dataclass
class Result:
    question: str
    answer: str = ""
    calls: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    sections: dict[str, int] = field(default_factory=dict)  # Estimated tokens, by name.


def run_eval(agent: Agent, cases: Iterable[Case] | Path | str) -> list[Result]:
    """Ask each case, or each in a TOML file, in a new conversation. No faults means a pass."""
    if isinstance(cases, Path | str):
        path = Path(cases).resolve()
        return list(Evaluation(agent, read_cases(path), hidden=[path]).run(""))
    return list(Evaluation(agent, list(cases)).run(""))


@dataclass
class Evaluation:
    """Each run yields its results one by one, so that a failure loses none that had finished."""

    agent: Agent
    cases: list[Case]
    judging: bool = False
    track: Callable[[list[Case], str], Iterable[Case]] = lambda cases, _: cases
    hidden: list[Path] = field(default_factory=list)  # Files that give the answers away.

    def __post_init__(self) -> None:
        check_cases(self.cases, self.agent.registry.tools, self.judging)

    def run(self, label: str) -> Iterator[Result]:
        for case in self.track(self.cases, label):
            yield self._try(case)

    def without(self, name: str, baseline: list[Result]) -> Iterator[Result]:
        """Drop one section. A case whose prompt never had it needs no second run."""
        for case, before in zip(self.track(self.cases, f"without {name}"), baseline, strict=True):
            yield self._try(case, name) if name in before.sections else before

    def with_templates(self, folder: Path) -> Iterator[Result]:
        middleware = [
            replace(each, folder=folder) if isinstance(each, Templates) else each
            for each in self.agent.middleware
        ]
        return replace(self, agent=replace(self.agent, middleware=middleware)).run(folder.name)

    def without_lines(self, text: str) -> Iterator[Result]:
        agent = replace(self.agent, middleware=[*self.agent.middleware, DropLines(text)])
        return replace(self, agent=agent).run(f"without {text!r}")

    def _try(self, case: Case, dropped: str = "") -> Result:
        guard, watch = ReadOnly(), Watch(dropped)
        middleware = [guard, *self.agent.middleware, Hide(self.hidden), watch]
        agent = replace(self.agent, middleware=middleware)
        result = Result(case.question, calls=guard.calls, sections=watch.sections)
        try:
            result.answer = agent.ask(case.question, Conversation(USER, ROLE))
        except UnavailableError:  # This is no fault of the prompt's, so it fails no case.
            raise
        except RunError as error:
            result.faults = [str(error)]
        else:
            # If the model wrote personal data, check its own words and not the masked answer.
            leaked = masked(agent, watch.said) != watch.said
            result.faults = case.faults(watch.said if leaked else result.answer, result.calls)
            if self.judging and case.rubric.strip():
                result.faults += judge(self.agent, case, result.answer)
        return Result(**masked(agent, asdict(result)) | {"sections": result.sections})
