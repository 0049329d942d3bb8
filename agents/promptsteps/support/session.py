"""One run at the terminal: questions in, with a shell's line editing, and an exit code out."""

import os
import select
import signal
import sys
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from threading import current_thread, main_thread
from typing import NoReturn

from promptsteps.support.errors import InputError, RunError
from promptsteps.support.failures import describe
from promptsteps.support.output import log, reported, say

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
LEAVE = ("exit", "quit", "/exit", "/quit")
END_KEY = "Ctrl-Z, then Enter" if sys.platform == "win32" else "Ctrl-D"
HELP = f"""/prompt     print the system prompt, as it would be built now
/new        start a new conversation
/help       print this
exit, quit  leave (so does {END_KEY})"""

PASTE_SECONDS = 0.02  # Nobody starts typing a line this soon after the last.


def answer_each_line(
    ask: Callable[[str], None], show_prompt: Callable[[], None], restart: Callable[[], None] | None
) -> NoReturn:
    """Ask each line of stdin, then exit with the worst code seen."""
    with quiet_exit():
        typed = sys.stdin.isatty()
        commands: dict[str, Callable[[], None]] = {}
        if restart or typed:
            commands["/new"] = partial(_start_afresh, restart)
        if typed:
            commands |= {"/help": partial(say, HELP), "/prompt": show_prompt}
        worst = 0
        for line in _typed_lines([*commands, *LEAVE]) if typed else _piped_lines():
            try:
                worst = max(worst, attempt(commands.get(line) or partial(ask, line)))
            except KeyboardInterrupt:
                if not typed:
                    raise
                say("\nStopped that question. Ctrl-C again ends the run.")
                worst = INTERRUPTED
        sys.exit(worst)


def check_question(question: str) -> str:
    try:
        question = question.encode(errors="surrogateescape").decode()
        if "\0" in question:
            raise UnicodeError
    except UnicodeError:
        raise InputError("The question is not UTF-8 text. Type or save it as UTF-8.") from None
    if not question.strip():
        raise InputError("The question is empty.")
    return question


def finish(action: Callable[[], object]) -> NoReturn:
    """Do one thing, and exit with its code."""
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
    reported.clear()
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
    while len(report.stack) > 1 and report.stack[0].filename.endswith(("session.py", "kit.py")):
        del report.stack[0]  # Start at the learner's code.
    return "A bug stopped this.\n" + "".join(report.format()).rstrip()


def _start_afresh(restart: Callable[[], None] | None) -> None:
    if restart:
        restart()
    log.info("New conversation." if restart else "In this lesson every question starts afresh.")


def _piped_lines() -> Iterator[str]:
    return filter(None, map(str.strip, iter(sys.stdin.readline, "")))


def _typed_lines(commands: list[str]) -> Iterator[str]:
    say("Ask a question. /help lists the commands.", "dim")
    with suppress(EOFError):
        while (line := _read_question(commands)) not in LEAVE:
            if line:
                yield line


def _read_question(commands: Collection[str]) -> str:
    """Return what was typed or pasted. Ctrl-D raises `EOFError`."""
    with _drawing_on_stderr():
        _load_line_editing()
        typed_ahead = _more_is_waiting()  # Lines typed during an answer are each a question.
        # libedit, a Mac's readline, keeps the last line in its buffer until a key is pressed.
        stale = _line_buffer() if _is_libedit() else ""
        try:
            lines = [input("? ")]
        except KeyboardInterrupt:
            if _line_buffer() in ("", stale):
                raise
            print()  # As in a shell, Ctrl-C only clears a half-typed line.
            return ""
        # Not every terminal marks a paste. Then its other lines are simply there already.
        with suppress(EOFError):
            while not typed_ahead and lines[0].strip() not in commands and _more_is_waiting():
                lines.append(input())
    return "\n".join(lines).strip()


@cache
def _load_line_editing() -> None:
    if sys.platform != "win32":  # Its console edits lines itself.
        with suppress(ImportError):
            import readline

            if not _is_libedit():
                readline.parse_and_bind("set enable-bracketed-paste on")


def _is_libedit() -> bool:
    return "libedit" in str(sys.modules.get("readline").__doc__)


def _line_buffer() -> str:
    readline = sys.modules.get("readline")
    return str(readline.get_line_buffer()) if readline else ""


def _more_is_waiting() -> bool:
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.kbhit()
    return bool(select.select([sys.stdin], [], [], PASTE_SECONDS)[0])


@contextmanager
def _drawing_on_stderr() -> Iterator[None]:
    """Make `input` draw on stderr when stdout is a file or a pipe, which gets answers alone."""
    sys.stdout.flush()
    answers = os.dup(1)
    try:
        if not os.isatty(1):
            os.dup2(2, 1)
        yield
    finally:
        sys.stdout.flush()
        os.dup2(answers, 1)
        os.close(answers)
