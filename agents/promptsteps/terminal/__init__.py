"""The one layer that prints, asks and exits."""

from promptsteps.terminal.approval import ask_first
from promptsteps.terminal.options import parse_args
from promptsteps.terminal.session import run
from promptsteps.tools.results import show_call, shown

__all__ = ["ask_first", "parse_args", "run", "show_call", "shown"]
