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
from functools import cache
from typing import TYPE_CHECKING

from promptsteps.support.privacy import hide_keys

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.table import Column, Table

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
STYLES = {logging.DEBUG: "cyan", logging.INFO: "dim", logging.WARNING: "yellow"}

log = logging.getLogger("promptsteps")
# What the prompt's builders have reported during this question. They run again at every step,
# and each line is shown only once.
reported: set[str] = set()


@cache
def stderr() -> Console:
    from rich.console import Console

    return Console(stderr=True)


def escape(text: str) -> str:
    """Spell out each control character but newline and tab."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def reveal(text: str, hidden: Callable[[str], bool] = lambda _: False) -> str:
    """Spell out each `hidden` character, and each unprintable one that is not a kind of space."""

    def plain(char: str) -> bool:
        return (char.isprintable() or unicodedata.category(char) == "Zs") and not hidden(char)

    return "".join(char if plain(char) else ascii(char)[1:-1] for char in text)


def say(text: str, style: str = "", end: str = "\n") -> None:
    from rich.text import Text

    stderr().print(Text(escape(text), style), end=end, soft_wrap=True)


def plain_table(*columns: Column) -> Table:
    from rich import box, table

    lines = box.SIMPLE_HEAD
    return table.Table(*columns, box=lines, show_edge=False, pad_edge=False, collapse_padding=True)


def show(table: RenderableType) -> None:
    """Draw on stdout, reading no text as markup. Only a terminal has a width to wrap at."""
    from rich.console import Console

    width = None if sys.stdout.isatty() else 10_000
    console = Console(width=width, markup=False, emoji=False, highlight=False)
    with console.capture() as drawn:
        console.print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        line = label + hide_keys(record.getMessage())
        if line not in reported:
            say(line, STYLES.get(record.levelno, "red"))
        if record.name == "promptsteps.prompt":
            reported.add(line)


@contextmanager
def spinner(what: str) -> Iterator[Callable[[str], None]]:
    """Show `what` during a `with` block, and give the block a function that rewords it."""
    is_set_up = any(isinstance(handler, _Handler) for handler in log.handlers)
    # A service's many threads would fight over the line, so only the main thread gets a spinner.
    if is_set_up and sys.stderr.isatty() and threading.current_thread() is threading.main_thread():
        with stderr().status(what, refresh_per_second=4) as status:
            yield status.update
    else:
        yield lambda _: None


def set_up() -> None:
    """Speak UTF-8 in any locale, and show the package's log."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    log.handlers = [_Handler()]
    log.setLevel(logging.INFO)
    log.propagate = False


def set_verbose(verbose: bool) -> None:
    level = logging.DEBUG if verbose else logging.NOTSET
    logging.getLogger("promptsteps.transcript").setLevel(level)
    # Drop the short line for each tool call, since the transcript has it in full.
    logging.getLogger("promptsteps.tools").setLevel(logging.WARNING if verbose else logging.NOTSET)
