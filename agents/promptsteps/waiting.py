"""Saying what a wait is for. The terminal shows it beside a spinner."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("promptsteps.waiting")


@contextmanager
def waiting(what: str) -> Iterator[None]:
    try:
        log.debug("%s", what)
        yield
    finally:
        log.debug("")
