"""Reading a question at a terminal, with a shell's line editing."""

import os
import select
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache

PASTE_SECONDS = 0.02  # Nobody starts typing a line this soon after the last.


def read_question(commands: Collection[str]) -> str:
    """Return what was typed or pasted. Ctrl-D raises `EOFError`."""
    with _drawing_on_stderr():
        _load_line_editing()
        typed_ahead = _more_is_waiting()  # Lines typed during an answer are each a question.
        try:
            lines = [input("? ")]
        except KeyboardInterrupt:
            if not ((readline := sys.modules.get("readline")) and readline.get_line_buffer()):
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

            if "libedit" not in str(readline.__doc__):
                readline.parse_and_bind("set enable-bracketed-paste on")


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
