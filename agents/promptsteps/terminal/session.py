"""One run of a lesson: questions in, answers out, and an exit code."""

import argparse
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import current_thread, main_thread
from typing import NoReturn

from promptsteps.errors import InputError, RunError
from promptsteps.model.failures import describe
from promptsteps.terminal.keyboard import read_question
from promptsteps.terminal.output import escape, log, said, say
from promptsteps.tools import seen

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
LEAVE = ("exit", "quit", "/exit", "/quit")
END_KEY = "Ctrl-Z, then Enter" if sys.platform == "win32" else "Ctrl-D"
HELP = f"""/prompt     print the system prompt, as it would be built now
/new        start a new conversation
/help       print this
exit, quit  leave (so does {END_KEY})"""


def run(
    args: argparse.Namespace,
    answer: Callable[[str], str],
    prompt: str | Callable[[], str],
    restart: Callable[[], None] | None = None,
) -> NoReturn:
    """Show the prompt or answer each question, then exit with the worst code seen."""
    with quiet_exit():
        if args.show_prompt:
            sys.exit(attempt(partial(_show_prompt, prompt)))
        if args.question is not None:
            sys.exit(attempt(partial(_ask, answer, args.question)))
        typed = sys.stdin.isatty()
        commands = {"/new": partial(_start_afresh, restart)} if restart or typed else {}
        if typed:
            commands |= {"/help": partial(say, HELP), "/prompt": partial(_show_prompt, prompt)}
        worst = 0
        for line in _typed_lines([*commands, *LEAVE]) if typed else _piped_lines():
            try:
                worst = max(worst, attempt(commands.get(line) or partial(_ask, answer, line)))
            except KeyboardInterrupt:
                if not typed:
                    raise
                say("\nStopped that question. Ctrl-C again ends the run.")
                worst = INTERRUPTED
        sys.exit(worst)


def finish(action: Callable[[], object]) -> NoReturn:
    with quiet_exit():
        sys.exit(attempt(action))


@contextmanager
def quiet_exit() -> Iterator[None]:
    """End without a traceback on Ctrl-C, or when whatever reads stdout has gone."""
    # By default these end Python with no `finally`, so a command would run on and results be lost.
    for number in filter(None, [signal.SIGTERM, getattr(signal, "SIGHUP", None)]):
        if signal.getsignal(number) == signal.SIG_DFL and current_thread() is main_thread():
            signal.signal(number, _exit_once)
    try:
        yield
    except KeyboardInterrupt:
        say("\nInterrupted.")
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        # Python flushes stdout once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(FAILED)


def _exit_once(number: int, _frame: object) -> None:
    # When a terminal closes, both the shell and the system send SIGHUP. A second exit would
    # interrupt the `finally` blocks that the first one is running.
    if not isinstance(sys.exception(), SystemExit):
        sys.exit(128 + number)


def attempt(action: Callable[[], object]) -> int:
    """Do one thing and return its exit code. An expected failure becomes a line on stderr."""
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
    # Anything else is a bug, most likely in a line that the learner has just written.
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if frame.filename != __file__]
    return "A bug stopped this.\n" + "".join(report.format()).rstrip()


def _start_afresh(restart: Callable[[], None] | None) -> None:
    if restart:
        restart()
    log.info("New conversation." if restart else "In this lesson every question starts afresh.")


def _show_prompt(prompt: str | Callable[[], str]) -> None:
    text = prompt if isinstance(prompt, str) else prompt()
    print(escape(text) if sys.stdout.isatty() else text)


def _ask(answer: Callable[[str], str], question: str) -> None:
    try:
        question = question.encode(errors="surrogateescape").decode()
        if "\0" in question:
            raise UnicodeError
    except UnicodeError:
        raise InputError("The question is not UTF-8 text. Type or save it as UTF-8.") from None
    if not question.strip():
        raise InputError("The question is empty.")
    with seen.keep_in({}):  # Until s05, a question's model knows no file that the last one read.
        print(escape(answer(question)))


def _piped_lines() -> Iterator[str]:
    return filter(None, map(str.strip, iter(sys.stdin.readline, "")))


def _typed_lines(commands: list[str]) -> Iterator[str]:
    say("Ask a question. /help lists the commands.", "dim")
    with suppress(EOFError):
        while (line := read_question(commands)) not in LEAVE:
            if line:
                yield line
