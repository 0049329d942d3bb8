"""Have a model score some of the live answers, without making the user wait."""

import logging
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from promptsteps import Agent, CallContext, ContextBuilder, Middleware, ToolRegistry

log = logging.getLogger("promptsteps.recipes")
judges = ThreadPoolExecutor(max_workers=2)
RUBRIC = "How well does the answer meet the question? Reply with one digit, 1 (badly) to 5 (fully)."


def score(agent: Agent, chat_id: str, question: str, answer: str) -> None:
    text = f"<question>{question}</question>\n<answer>{answer}</answer>\n\n{RUBRIC}"
    try:
        client, model = agent.connect()
        reply = client.messages.create(
            model=model, max_tokens=4000, messages=[{"role": "user", "content": text}]
        )
        said = "".join(block.text for block in reply.content if block.type == "text").strip()
        if said not in ("1", "2", "3", "4", "5"):
            raise ValueError(f"the judge said {said!r}")
        log.info("Conversation %s scored %s", chat_id, said)
    except Exception as error:  # The pool would swallow it.
        log.warning("Conversation %s has no score: %s", chat_id, error)


@dataclass
class ScoreSample(Middleware):
    share: float = 0.05

    def on_agent(self, ctx: CallContext, question: str, proceed: Callable[[str], str]) -> str:
        answer = proceed(question)
        if random.random() < self.share:
            judges.submit(score, ctx.agent, ctx.conversation.id, question, answer)
        return answer


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    registry = ToolRegistry()
    agent = Agent(registry, ContextBuilder(Path(), registry), [ScoreSample(share=1)])
    print(agent.ask("What is oolong?"))
    judges.shutdown()  # Wait for the scores.
