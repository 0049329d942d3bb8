"""Asking the user before a tool acts."""

import os
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from unicodedata import category

from promptsteps.support.edits import names_a_folder
from promptsteps.support.files import locate
from promptsteps.support.output import reveal, say

NOT_APPROVED = "Denied: the user did not approve this call."
BLANK_GLYPHS = "\u115f\u1160\u2800\u3164\uffa0"  # Printable by Unicode's rules, yet invisible.

# The calls denied for want of a terminal, by tool. An eval must tell these from a real "no".
unasked: Counter[str] = Counter()


def confirm(name: str, arguments: Mapping[str, object]) -> bool:
    """Show a call in full and ask. With nobody at a terminal, the answer is no."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        say(f"Denied {name}: there is no terminal to ask at. --yes approves it.", "yellow")
        unasked[name] += 1
        return False
    lines = []
    for key, value in arguments.items():
        lines += [f"{_reveal(key)}:", *(f"  | {_reveal(line)}" for line in str(value).split("\n"))]
    if name == "edit_file" and arguments.get("old") == "":
        lines.append("`old` is empty, so this adds `new` at the end of the file.")
    say("\n".join(lines))
    # The size gives away a call that has pushed its own start off the screen.
    size = sum(len(str(value)) for value in arguments.values())
    _forget_what_was_typed()
    say(f"Allow {name} ({size} characters, shown above)? [y/N] ", "bold", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _forget_what_was_typed() -> None:
    """Discard waiting keys, so that a `y` typed before the call was shown can't approve it."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _reveal(line: str) -> str:
    line = line.replace("\\", "\\\\")  # Or a typed `\t` would look like a tab.
    return reveal(line, lambda c: not c.isprintable() or category(c) == "Mn" or c in BLANK_GLYPHS)


def with_real_path(arguments: Mapping[str, object], workspace: Path) -> dict[str, object]:
    """Put the real file in place of a `path` that is a link, so that the user approves that one."""
    if not isinstance(path := arguments.get("path"), str) or "\0" in path or names_a_folder(path):
        return dict(arguments)
    real = Path(os.path.realpath(locate(path, workspace)))
    name = real.relative_to(workspace).as_posix() if real.is_relative_to(workspace) else str(real)
    return {**arguments, "path": f"./{name}" if name.startswith(("~", "$")) else name}
