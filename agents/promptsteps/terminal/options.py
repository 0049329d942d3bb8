"""The command line of a lesson."""

import argparse
import io
import os
import re
import sys
from pathlib import Path
from typing import Any, NoReturn

from promptsteps.model.endpoint import DEFAULT_MODEL, choose
from promptsteps.terminal import output


def _positive(text: str) -> int:
    digits = re.fullmatch(r"[1-9]\d{0,2}([,_]?\d{3}){0,3}", text.strip())
    if not digits:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text.replace(",", ""))


# A lesson names the ones it takes.
LATER_OPTIONS: dict[str, dict[str, Any]] = {
    "--yes": {"action": "store_true", "help": "approve writes and commands without asking"},
    "--explain": {"action": "store_true", "help": "list each section's source, size and fate"},
    "--budget": {"type": _positive, "metavar": "TOKENS", "help": "the most the prompt may take"},
    "--mode": {"choices": ["full", "minimal", "none"], "default": "full", "help": "default: full"},
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        output.say(f"error: {message} (see --help)", "red")
        sys.exit(2)


def parse_args(description: str | None, *options: str) -> argparse.Namespace:
    """Set up the terminal and read the options of s01, plus the later ones named."""
    output.set_up()
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape")

    parser = Parser(
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("question", nargs="?", metavar="QUESTION", help="default: one a line, from stdin")
    add("--workspace", type=_folder, default=".", metavar="DIR", help="default: this folder")
    add("--show-prompt", action="store_true", help="print the exact system prompt and exit")
    add("--model", metavar="ID", help=f"default: ANTHROPIC_MODEL, else {DEFAULT_MODEL}")
    add("--local", action="store_true", help="use the local model even when a key is set")
    for option in options:
        add(option, **LATER_OPTIONS[option])
    args = parser.parse_args()
    choose(args.model, args.local)
    return args


def _folder(text: str) -> Path:
    folder = os.path.realpath(os.path.expanduser(text))  # noqa: PTH111  (Path's raises on ~typo)
    if not (text and os.access(f"{folder}/.", os.R_OK) and Path(folder).is_dir()):
        raise argparse.ArgumentTypeError(f"'{text}' is not a folder that you can read")
    try:
        folder.encode()
    except UnicodeEncodeError:
        raise argparse.ArgumentTypeError(
            f"{folder} is not text in this locale: rename it, or set PYTHONUTF8=1"
        ) from None
    return Path(folder)
