"""s06: chatting with an `Agent` at the terminal."""

import getpass
from argparse import Namespace
from collections.abc import Callable
from typing import NoReturn

from promptsteps.agent import Agent, CallContext
from promptsteps.conversation import Conversation
from promptsteps.kit import run
from promptsteps.prompt_table import explain
from promptsteps.support.session import finish


def chat(args: Namespace, build_agent: Callable[[Namespace], Agent]) -> NoReturn:
    """Explain the prompt, show it or hold a conversation, as the options ask."""

    def start() -> None:
        agent = build_agent(args)
        talk = Conversation(_login_name(), "owner")
        exact = getattr(args, "exact", False)
        ctx = CallContext(args.question or "", agent=agent, conversation=talk, offline=not exact)
        if getattr(args, "explain", False):
            explain(agent.build_prompt, ctx, exact)
        run(
            args,
            lambda question: agent.ask(question, talk),
            lambda: agent.build_prompt(ctx).system,
            talk.restart,
        )

    finish(start)


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unnamed"
