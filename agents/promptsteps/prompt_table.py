"""Lesson s04: the `--explain` option, which prints the parts of the prompt as a table."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

from rich.table import Column

from promptsteps.builders import Prompt, Request, Section
from promptsteps.kit import connect
from promptsteps.support.content import estimate_tokens
from promptsteps.support.counting import count_request
from promptsteps.support.errors import RunError
from promptsteps.support.output import escape, plain_table, show
from promptsteps.support.session import finish

BAR_WIDTH = 12
R = TypeVar("R", bound=Request)


def explain(build: Callable[[R], Prompt], request: R, exact: bool = False) -> NoReturn:
    request.explaining = True
    finish(lambda: _draw(build(request), exact))


def _draw(prompt: Prompt, exact: bool) -> None:
    count = _count_exactly if exact else estimate_tokens
    table = plain_table(
        Column("Section", overflow="fold"),
        Column("Source", overflow="fold"),
        Column("Priority", justify="right"),
        Column("Goes in"),
        Column("Tokens" if exact else "~Tokens", justify="right"),
        Column(style="cyan", no_wrap=True),
    )
    rows = [(section, place, count(section.text)) for section, place in _parts(prompt)]
    for tool in prompt.tools:
        schema = Section(f"tool:{tool['name']}", json.dumps(tool, ensure_ascii=False), "its schema")
        # To count a tool's tokens exactly, subtract a request without the tool from one with it.
        others = [each for each in prompt.tools if each is not tool]
        size = _count(tools=prompt.tools) - _count(tools=others) if exact else count(schema.text)
        rows.append((schema, "tools", size))
    most = max([1, *(tokens for *_, tokens in rows)])
    for section, place, tokens in rows:
        priority = "" if section.priority is None else str(section.priority)
        bar = "█" * math.ceil(BAR_WIDTH * tokens / most)
        # Drop a file's path from the section's name, since the Source column shows the path.
        name = section.name.removesuffix(f":{section.source}")
        cells = name, section.source, priority, place, f"{tokens:,}", bar
        table.add_row(*map(escape, cells))
    show(table)
    total = f"{count(prompt.system):,} tokens"
    total = f"{total}, by the endpoint's count" if exact else f"about {total} (an estimate)"
    print(f"\nThe system prompt is {total}.")
    if prompt.left_out:
        print("\nLeft out:")
    for name, reason in prompt.left_out:
        print(escape(f"  {name}: {reason}"))


def _count_exactly(text: str) -> int:
    return _count(system=text) - _count() if text else 0


def _count(**parts: Any) -> int:
    if (tokens := count_request(connect(), **parts)) is None:
        raise RunError(f"This endpoint can't count for {connect().model}. Leave out --exact.")
    return tokens


def _parts(prompt: Prompt) -> Iterator[tuple[Section, str]]:
    for section in prompt.sections:
        yield section, "system" if section.stable else "per-turn"
    for name, messages in [("prepended", prompt.before), ("appended", prompt.after)]:
        if messages:
            text = "".join(str(message["content"]) for message in messages)
            yield Section(name, text, "builders"), "messages"
