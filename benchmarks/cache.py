"""The share of input that the local model reads from its cache, in s04 and in s05."""

import io
import os
import runpy
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from datetime import UTC, datetime
from pathlib import Path

import time_machine

from promptsteps import kit
from promptsteps.support import endpoint
from promptsteps.tooling.tutor import course

QUESTIONS = [f"How many tins does shelf {n} hold?" for n in range(1, 7)]
RUNS = [("s04", 6), ("s05", 6)]  # A lesson, and the lines in its AGENTS.md.


def replies_by_turn(lesson, workspace, client, name):
    """Ask five questions a minute apart, and one more in a new conversation."""
    turns = []

    def record(request, call_next):
        response = call_next(request)
        turns[-1].append(response.json()["usage"])
        return response

    class Questions(io.StringIO):
        def readline(self):
            line = super().readline()
            if line.endswith("?\n"):
                turns.append([])
                clock.shift(60)
            return line

    kit.connect = lambda: kit.Endpoint(client.with_middleware(record), name)
    new = [] if lesson == "s04" else ["/new"]  # In s04 every question starts one.
    sys.stdin = Questions("\n".join([*QUESTIONS[:5], *new, QUESTIONS[5], ""]))
    sys.argv = [lesson, "--local", "--workspace", workspace]
    with (
        time_machine.travel(datetime(2026, 1, 5, 9, tzinfo=UTC)) as clock,
        redirect_stdout(sys.stderr),
        suppress(SystemExit),
    ):
        runpy.run_path(str(course.find_lesson(lesson)), run_name="__main__")
    return turns


def share(turns):
    usages = [usage for turn in turns for usage in turn]
    cached = sum(usage["cache_read_input_tokens"] for usage in usages)
    fresh = sum(usage["input_tokens"] for usage in usages)
    return f"{cached / (cached + fresh):.1%} and {fresh / len(turns):.0f} fresh tokens a turn"


def main():
    os.environ["LOCAL_KEEP_ALIVE"] = "0"  # A server of its own, with nothing cached.
    endpoint.choose(local=True)
    client, name = kit.connect()
    print(f"Input read from cache ({name})")
    for lesson, lines in RUNS:
        rules = "".join(f"- Shelf {n} holds {n * 7} tins of tea.\n" for n in range(1, lines + 1))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "AGENTS.md").write_text(rules)
            turns = replies_by_turn(lesson, folder, client, name)
        later, new = share(turns[1:5]), share(turns[5:])
        print(f"  {lesson}, {lines} lines: {later} in turns 2 to 5; {new} after /new", flush=True)


if __name__ == "__main__":
    main()
