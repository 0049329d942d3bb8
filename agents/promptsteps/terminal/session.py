"""One run of a lesson: questions in, answers out, and an exit code."""

import argparse
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NoReturn

from promptsteps.errors import InputError, RunError
from promptsteps.model.failures import describe
from promptsteps.terminal.output import escape, log, said, say

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def run(
    args: argparse.Namespace,
    answer: Callable[[str], str],
    prompt: Callable[[], str],
    restart: Callable[[], None] | None = None,
) -> NoReturn:
    """Show the prompt or answer each question, then exit with the worst code seen."""
    with quiet_exit():
        if args.show_prompt:
            sys.exit(attempt(partial(_show_prompt, prompt)))
        if args.question is not None:
            sys.exit(attempt(partial(_ask, answer, args.question)))
        worst = 0
        for question in _questions():
            if restart and question == "/new":
                restart()
                log.info("New conversation.")
                continue
            try:
                worst = max(worst, attempt(partial(_ask, answer, question)))
            except KeyboardInterrupt:
                if not sys.stdin.isatty():
                    raise
                say("\nStopped that question. Ctrl-C again, or Ctrl-D, ends the run.")
                worst = INTERRUPTED
        sys.exit(worst)


def finish(action: Callable[[], object]) -> NoReturn:
    with quiet_exit():
        sys.exit(attempt(action))


@contextmanager
def quiet_exit() -> Iterator[None]:
    """End without a traceback on Ctrl-C, or when whatever reads stdout has gone."""
    try:
        yield
    except KeyboardInterrupt:
        say("\nInterrupted.")
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        # Python flushes stdout once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(FAILED)


def attempt(action: Callable[[], object]) -> int:
    """Do one thing and return its exit code. A failure becomes a line on stderr."""
    said.clear()
    try:
        action()
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except Exception as error:
        log.error("%s", _cause(error))
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    return 0


def _cause(error: Exception) -> str:
    if isinstance(error, InputError | RunError):
        return str(error)
    from anthropic import APIError

    if isinstance(error, APIError):
        return describe(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (at {Path(frame.filename).name}:{frame.lineno})"


def _show_prompt(prompt: Callable[[], str]) -> None:
    print(escape(prompt()) if sys.stdout.isatty() else prompt())


def _ask(answer: Callable[[str], str], question: str) -> None:
    try:
        question = question.encode(errors="surrogateescape").decode()
        if "\0" in question:
            raise UnicodeError
    except UnicodeError:
        raise InputError("The question is not UTF-8 text. Type or save it as UTF-8.") from None
    if not question.strip():
        raise InputError("The question is empty.")
    print(escape(answer(question)))


def _questions() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            say("? ", "bold", end="")
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()
