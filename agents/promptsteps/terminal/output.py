"""Printing: answers to stdout, all else to stderr, and nothing that a terminal would obey."""

from __future__ import annotations

import io
import logging
import re
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType
from rich.text import Text

from promptsteps import waiting
from promptsteps.keys import hide_keys
from promptsteps.model import transcript

if TYPE_CHECKING:
    from rich.table import Column, Table

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
STYLES = {logging.DEBUG: "cyan", logging.INFO: "dim", logging.WARNING: "yellow"}

stderr = Console(stderr=True)
log = logging.getLogger("promptsteps")
# The prompt is built at every step, but these loggers report on it only once a question.
REPEATERS = ("promptsteps.files", "promptsteps.prompt", "promptsteps.agent.budget")
said: set[str] = set()


def escape(text: str) -> str:
    """Spell out each control character but newline and tab."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def reveal(text: str, hidden: Callable[[str], bool] = lambda _: False) -> str:
    """Spell out each `hidden` character, and each unprintable one that is not a kind of space."""

    def plain(char: str) -> bool:
        return (char.isprintable() or unicodedata.category(char) == "Zs") and not hidden(char)

    return "".join(char if plain(char) else ascii(char)[1:-1] for char in text)


def say(text: str, style: str = "", end: str = "\n") -> None:
    stderr.print(Text(escape(text), style), end=end, soft_wrap=True)


def plain_table(*columns: Column) -> Table:
    from rich import box, table

    lines = box.SIMPLE_HEAD
    return table.Table(*columns, box=lines, show_edge=False, pad_edge=False, collapse_padding=True)


def show(table: RenderableType) -> None:
    """Draw on stdout, reading no text as markup. Only a terminal has a width to wrap at."""
    width = None if sys.stdout.isatty() else 10_000
    console = Console(width=width, markup=False, emoji=False, highlight=False)
    with console.capture() as drawn:
        console.print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        line = label + hide_keys(record.getMessage())
        if line not in said:
            say(line, STYLES.get(record.levelno, "red"))
        if record.name.startswith(REPEATERS):
            said.add(line)


@contextmanager
def _spinner(what: str) -> Iterator[Callable[[str], None]]:
    if sys.stderr.isatty() and threading.current_thread() is threading.main_thread():
        with stderr.status(what, refresh_per_second=4) as status:
            yield status.update
    else:  # A service's many threads would fight over the line.
        yield lambda _: None


def set_up() -> None:
    """Speak UTF-8 in any locale, and show the package's log."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    log.handlers = [_Handler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    waiting.spinner = _spinner


def set_verbose(verbose: bool) -> None:
    transcript.log.setLevel(logging.DEBUG if verbose else logging.NOTSET)
    # Drop the short line for each tool call, since the transcript has it in full.
    logging.getLogger("promptsteps.tools").setLevel(logging.WARNING if verbose else logging.NOTSET)
