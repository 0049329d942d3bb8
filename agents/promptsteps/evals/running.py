"""Running the golden set, with the whole prompt and with a part of it changed."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from promptsteps.agent.conversation import Conversation
from promptsteps.agent.loop import Agent
from promptsteps.agent.middleware import Middleware
from promptsteps.agent.wording import Templates
from promptsteps.errors import RunError, UnavailableError
from promptsteps.evals.cases import Case, check_cases, read_cases
from promptsteps.evals.harness import ROLE, USER, Change, Hide, ReadOnly, Watch, masked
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
        evaluation = Evaluation(agent, read_cases(Path(cases)), hidden=[Path(cases).resolve()])
    else:
        evaluation = Evaluation(agent, list(cases))
    return [evaluation.ask(case, Change()) for case in evaluation.cases]


@dataclass
class Evaluation:
    agent: Agent
    cases: list[Case]
    judging: bool = False
    hidden: list[Path] = field(default_factory=list)  # Files that give the answers away.

    def __post_init__(self) -> None:
        check_cases(self.cases, self.agent.registry.tools, self.judging)

    def ask(self, case: Case, change: Change) -> Result:
        """Ask one case in a new conversation, with the prompt changed, and check the answer."""
        guard, watch = ReadOnly(), Watch(change)
        own = [_with_templates(each, change.templates) for each in self.agent.middleware]
        agent = replace(self.agent, middleware=[guard, *own, Hide(self.hidden), watch])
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


def _with_templates(middleware: Middleware, folder: Path | None) -> Middleware:
    if folder and isinstance(middleware, Templates):
        return replace(middleware, folder=folder)
    return middleware
