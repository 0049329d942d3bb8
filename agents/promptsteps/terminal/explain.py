"""`--explain`: the prompt as a table."""

import math
from collections.abc import Callable, Iterator
from typing import NoReturn, TypeVar

from rich.table import Column

from promptsteps.prompt.builders import Request
from promptsteps.prompt.sections import Prompt, Section, estimate_tokens
from promptsteps.terminal.output import escape, plain_table, show
from promptsteps.terminal.session import finish

BAR_WIDTH = 12
R = TypeVar("R", bound=Request)


def explain(build: Callable[[R], Prompt], request: R) -> NoReturn:
    request.explaining = True
    finish(lambda: _draw(build(request)))


def _draw(prompt: Prompt) -> None:
    table = plain_table(
        Column("Section", overflow="fold"),
        Column("Source", overflow="fold"),
        Column("Priority", justify="right"),
        Column("Goes in"),
        Column("~Tokens", justify="right"),
        Column(style="cyan", no_wrap=True),
    )
    rows = [(section, place, estimate_tokens(section.text)) for section, place in _parts(prompt)]
    most = max((tokens for *_, tokens in rows), default=1)
    for section, place, tokens in rows:
        priority = "" if section.priority is None else str(section.priority)
        bar = "█" * math.ceil(BAR_WIDTH * tokens / most)
        name = section.name.removesuffix(f":{section.source}")  # A path needs only one column.
        cells = name, section.source, priority, place, f"{tokens:,}", bar
        table.add_row(*map(escape, cells))
    show(table)
    print(f"\nThe system prompt is about {estimate_tokens(prompt.system):,} tokens (an estimate).")
    if prompt.left_out:
        print("\nLeft out:")
    for name, reason in prompt.left_out:
        print(escape(f"  {name}: {reason}"))


def _parts(prompt: Prompt) -> Iterator[tuple[Section, str]]:
    for section in prompt.sections:
        yield section, "system" if section.stable else "per-turn"
    for name, messages in [("prepended", prompt.before), ("appended", prompt.after)]:
        if messages:
            text = "".join(str(message["content"]) for message in messages)
            yield Section(name, text, "builders"), "messages"
