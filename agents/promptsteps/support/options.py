"""The options that lessons after s01 add, and the types of all options."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from promptsteps.support import output


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        output.say(f"error: {message} (see --help)", "red")
        sys.exit(2)

    def parse_with(self, later_options: Sequence[str]) -> argparse.Namespace:
        """Add each group that has one of these names or options, and read the command line."""
        groups = {n: g for n, g in OPTION_GROUPS.items() if {n, *g} & set(later_options)}
        if unknown := set(later_options).difference(groups, *groups.values()):
            raise ValueError(f"parse_args has no option {min(unknown)}.")
        for group in groups.values():
            for flag, settings in group.items():
                self.add_argument(flag, **settings)
        args = self.parse_args()
        if "evals" in groups and not args.eval:
            for flag in groups["evals"]:
                if getattr(args, flag[2:]):
                    self.error(f"{flag} goes with --eval FILE")
        if "--explain" in groups and args.exact and not args.explain:
            self.error("--exact goes with --explain")
        return args


def folder(text: str) -> Path:
    real = os.path.realpath(os.path.expanduser(text))
    if not (text and os.access(f"{real}/.", os.R_OK) and Path(real).is_dir()):
        raise argparse.ArgumentTypeError(f"'{text}' is not a folder that you can read")
    try:
        real.encode()
    except UnicodeEncodeError:
        raise argparse.ArgumentTypeError(
            f"{real} is not text in this locale: rename it, or set PYTHONUTF8=1"
        ) from None
    return Path(real)


def path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def count(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d{0,2}([,_]?\d{3}){0,3}", text.strip()):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text.replace(",", ""))


def percent(text: str) -> float:
    value = float(text.removesuffix("%"))
    if not (value == 0 or 1 < value <= 100):  # 0.8 was surely meant as 80%.
        raise argparse.ArgumentTypeError(f"'{text}' is not a percentage such as 80")
    return value


def names(text: str) -> list[str]:
    return [name.strip() for name in re.split("[,，]", text) if name.strip()]


def _flag(text: str) -> dict[str, Any]:
    return {"action": "store_true", "help": text}


def _value(kind: object, name: str, text: str, default: object = None) -> dict[str, Any]:
    return {"type": kind, "metavar": name, "help": text, "default": default}


def _list(name: str, text: str) -> dict[str, Any]:
    return {"action": "extend", **_value(names, name, f"{text} (repeat, or use commas)", [])}


# The options that lessons after s01 add. A script names each that it takes, or a whole group.
OPTION_GROUPS: dict[str, dict[str, dict[str, Any]]] = {
    "--yes": {"--yes": _flag("approve writes and commands without asking")},
    "--explain": {
        "--explain": _flag("list each section's source, size and fate, and exit"),
        "--exact": _flag("with --explain, have the endpoint count the tokens"),
    },
    "--conversation": {
        "--conversation": _value(
            path, "FILE", "carry on from this file, and save each answer to it"
        )
    },
    "--budget": {"--budget": _value(count, "TOKENS", "the most that the system prompt may take")},
    "--mode": {
        "--mode": {
            "choices": ["full", "minimal", "none"],
            "default": "full",
            "help": "default: full",
        }
    },
    "guards": {
        "--allow": _list("TOOL", "run this tool without asking"),
        "--ask": _list("TOOL", "ask before this tool"),
        "--deny": _list("TOOL", "never run this tool, even with --yes"),
        "--block": _list("WORD", "refuse a question or a reply with this word"),
        "--sandbox": _flag("run commands under bubblewrap"),
        "--no-mask": _flag("let the model see addresses and numbers as they are"),
    },
    "evals": {
        "--eval": _value(path, "FILE", "run the cases in this file, and exit"),
        "--case": _value(count, "NUMBER", "run only this one of them, counting from 1"),
        "--ablate": _flag("then drop one section at a time"),
        "--without": _value(str, "TEXT", "then drop the prompt's lines that hold this text"),
        "--compare": _value(folder, "DIR", "then try the templates in this folder"),
        "--judge": _flag("have the model check each case's rubric"),
        "--threshold": _value(percent, "PERCENT", "exit 1 if fewer cases pass", 0),
        "--json": _value(path, "FILE", "write every answer and score here"),
    },
    "tracing": {
        "--quota": _value(count, "TOKENS", "for each user, a day (default: 5,000,000)", 5_000_000),
        "--state": _value(path, "DIR", "where the audit log and the database go"),
    },
    "service": {
        "--chat": _flag("read questions from stdin instead of serving"),
        "--host": _value(str, "ADDRESS", "default: 127.0.0.1", "127.0.0.1"),
        "--port": _value(int, "PORT", "default: 8000; 0 picks a free one", 8000),
        "--users": _value(path, "FILE", "each user's role and token"),
    },
}
