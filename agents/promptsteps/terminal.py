"""s06: chatting with an `Agent` at the terminal."""

import getpass
import logging
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from promptsteps.agent import Agent, CallContext
from promptsteps.conversation import Conversation
from promptsteps.kit import run
from promptsteps.prompt_table import explain
from promptsteps.support.errors import InputError
from promptsteps.support.output import escape
from promptsteps.support.saving import locked
from promptsteps.support.session import finish

log = logging.getLogger(__name__)


def chat(args: Namespace, build_agent: Callable[[Namespace], Agent]) -> NoReturn:
    """Explain the prompt, show it or hold a conversation, as the options ask."""

    def start() -> None:
        agent = build_agent(args)
        file: Path | None = getattr(args, "conversation", None)
        talk = Conversation(_login_name(), "owner")

        def resume() -> None:
            if file and file.exists() and file.stat().st_size:
                vars(talk).update(vars(Conversation.load(file)))

        def answer(question: str) -> str:
            if not file:
                return agent.ask(question, talk)
            with locked(file):
                resume()  # Another terminal may have added to the file since the last question.
                talk.save(file)  # If the file can't be written, find out before the model works.
                try:
                    text = agent.ask(question, talk)
                except BaseException:
                    talk.save(file)  # It may have gained a note of the calls that ran.
                    raise
                try:
                    talk.save(file)
                except InputError:
                    print(escape(text))  # The tools have run, so show the answer before the error.
                    raise
            return text

        def restart() -> None:
            nonlocal file
            talk.restart()
            if file:
                log.warning("%s keeps the old conversation. The new one is not saved.", file)
                file = None

        resume()
        if talk.messages:
            log.info("Carrying on from %s.", file)
        exact = getattr(args, "exact", False)
        ctx = CallContext(args.question or "", agent=agent, conversation=talk, offline=not exact)
        if getattr(args, "explain", False):
            explain(agent.build_prompt, ctx, exact)
        run(args, answer, lambda: agent.build_prompt(ctx).system, restart)

    finish(start)


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unnamed"
