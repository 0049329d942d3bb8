"""Lesson s06: chatting with an `Agent` at the terminal."""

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
    """Build the agent and chat with it. With --explain or --show-prompt, show its prompt."""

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
                # Reload the file, since another terminal may have added to the conversation.
                resume()
                # Try saving the conversation now, so that a read-only file fails before any work.
                talk.save(file)
                try:
                    text = agent.ask(question, talk)
                except BaseException:
                    # Save the conversation even after an error, to keep a record of the tools run.
                    talk.save(file)
                    raise
                try:
                    talk.save(file)
                except InputError:
                    # Saving failed, but the tools have run, so show the answer before the error.
                    print(escape(text))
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
    except (KeyError, OSError):  # In a container, the user may have no login name.
        return "unnamed"
