"""Two ways to put agents together in plain code, with no tool between them."""

from promptsteps import Agent, Conversation, RunError


def pipeline(agent: Agent, text: str, stages: list[str]) -> str:
    for stage in stages:  # Each starts afresh, and sees only the answer before it.
        text = agent.ask(f"{stage}\n\n{text}")
    return text


def write_and_review(agent: Agent, task: str, rounds: int = 3) -> str:
    writer, request = Conversation(), task
    for _ in range(rounds):
        draft = agent.ask(request, writer)
        review = agent.ask(f"Task: {task}\n\nDraft: {draft}\n\nSay APPROVED, or what to change.")
        if review.strip(" \n.*") == "APPROVED":
            return draft
        request = f"Revise your draft. The reviewer says: {review}"
    raise RunError(f"Not approved after {rounds} rounds. The last draft:\n{draft}")
