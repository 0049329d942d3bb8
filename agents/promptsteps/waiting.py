"""Telling the user what a wait is for. The terminal layer replaces `spinner` with a real one."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext


def spinner(what: str) -> AbstractContextManager[Callable[[str], None]]:
    """Show `what` while a `with` block runs, and give the block a function that rewords it."""
    return nullcontext(lambda _: None)
