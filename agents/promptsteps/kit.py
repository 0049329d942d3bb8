"""All that s01 to s03 borrow, in the order that they use it.

Each function shows its ordinary case here, and calls `support/` for the odd ones.
"""

from __future__ import annotations

import io
import logging
import os
import sys
from argparse import Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, ParamSpec

from promptsteps import local
from promptsteps.support import endpoint, options, output, results, seen, session
from promptsteps.support.approval import confirm, with_real_path
from promptsteps.support.content import text_of, well_formed
from promptsteps.support.endpoint import DEFAULT_MODEL, Endpoint
from promptsteps.support.errors import RunError
from promptsteps.support.files import (
    MAX_FILE_BYTES,
    confine,
    confine_reading,
    find_file,
    follow,
    locate,
    project_root,
    read_instructions,
    read_text,
)
from promptsteps.support.privacy import hide_keys
from promptsteps.support.process import run_command
from promptsteps.support.saving import one_writer, replace_once, save_text
from promptsteps.support.settings import load_settings

if TYPE_CHECKING:  # The SDK is slow to import, so it loads only when a model is asked.
    from anthropic.types import Message

P = ParamSpec("P")
prompt_log = logging.getLogger("promptsteps.prompt")
tool_log = logging.getLogger("promptsteps.tools")


# s01: the loop

MAX_STEPS = 20
MAX_TOKENS = 16_000  # Thinking counts too. Over 21,333, the SDK refuses a call that won't stream.
NO_ANSWER = {
    "refusal": "The model refused to answer. Reword the question.",
    "max_tokens": "The reply was cut off at its token limit. Ask for less at a time.",
    "model_context_window_exceeded": "The reply was cut off: the context window is full. "
    "Ask about less at a time, or start a new conversation.",
}


def connect() -> Endpoint:
    """Return the SDK's client and the model's name. The first call makes them."""
    chosen = endpoint.chosen  # What --model and --local asked for.
    with chosen.lock:
        if not chosen.endpoint:
            load_settings()  # From `.env`.
            if not chosen.local and (client := endpoint.client_for_key_or_url()):
                model = chosen.model or os.getenv("ANTHROPIC_MODEL", DEFAULT_MODEL)
            else:
                client, model = endpoint.client_for_local_model(), local.model_name()
            chosen.endpoint = Endpoint(client, model)
        return chosen.endpoint


def final_text(response: Message) -> str:
    """Return the answer in the model's last reply, or raise `RunError` to say why it has none."""
    reason = str(response.stop_reason)
    if reason not in ("end_turn", "stop_sequence"):
        raise RunError(NO_ANSWER.get(reason, f"The model stopped early ({reason}). Ask again."))
    if any(block.type == "tool_use" for block in response.content):  # Some gateways do this.
        raise RunError("The reply ended on a tool call that was not marked as one. Ask again.")
    if not (text := text_of(response.content)).strip():
        raise RunError("The model's reply was empty. Ask again, or reword the question.")
    return text


def blocks(response: Message) -> list[Any]:
    """Return a reply's blocks to send back, thinking too, but no blank text: the API rejects it."""
    seen.start_reply()  # Tell `write_file` that the model has now seen the results so far.
    return [b.to_dict() for b in response.content if b.type != "text" or b.text.strip()]


class StepLimitError(RunError):
    """The model was still calling tools at the last step."""

    def __init__(self, steps: int) -> None:
        super().__init__(f"No answer after {steps} model calls. Ask for a smaller piece of work.")


def shown(run_tool: Callable[P, ToolResultBlockParam]) -> Callable[P, ToolResultBlockParam]:
    """Decorate a function that runs a tool call, so that the call and its result get a line."""

    @wraps(run_tool)
    def showing(*args: P.args, **kwargs: P.kwargs) -> ToolResultBlockParam:
        given: list[Any] = [*args, *kwargs.values()]
        call = next(each for each in given if getattr(each, "type", "") == "tool_use")
        tool_log.info("> %s %.200s", call.name, call.input)
        result = run_tool(*args, **kwargs)
        text = " ".join(str(result.get("content", ""))[:1000].split())
        if result.get("is_error"):
            tool_log.info("  failed: %.300s", text)
        else:
            tool_log.info("  %.100s%s", text, "..." if len(text) > 100 else "")
        return result

    return showing


# s01: main


def parse_args(description: str | None, *later_options: str) -> Namespace:
    """Set up the terminal and read the options of s01, plus the later ones that are named."""
    output.set_up()
    if isinstance(
        sys.stdin, io.TextIOWrapper
    ):  # Drop a byte-order mark, and report bad bytes later.
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape")
    parser = options.Parser(
        description=description, formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False
    )
    add = parser.add_argument
    add("question", nargs="?", metavar="QUESTION", help="default: one a line, from stdin")
    add("--workspace", type=options.folder, default=".", metavar="DIR", help="default: this folder")
    add("--show-prompt", action="store_true", help="print the exact system prompt and exit")
    add("--model", metavar="ID", help=f"default: ANTHROPIC_MODEL, else {DEFAULT_MODEL}")
    add("--local", action="store_true", help="use the local model even when a key is set")
    add("-v", "--verbose", action="store_true", help="print each request and reply to stderr")
    args = parser.parse_with(later_options)
    output.set_verbose(args.verbose)
    endpoint.choose(args.model, args.local)
    return args


MAX_EDIT_BYTES = 16 * MAX_FILE_BYTES
EMPTY_FILE = "(empty file)"


class Tools:
    """Tools for one workspace. None of them asks for approval, and `shell` can leave the folder.

    The model reads their docstrings. `confine` refuses a file that is private or outside the
    workspace, and `seen` keeps the model from replacing text that it was never shown.
    """

    def __init__(self, workspace: Path | str) -> None:
        self.workspace = Path(workspace).resolve()
        # How much of each file has been read. A conversation keeps its own such record.
        self._own_readings: seen.Readings = {}

    def read_file(self, path: str, offset: int = 0) -> str:
        """Read a text file in the workspace."""
        file = confine_reading(locate(path, self.workspace), self.workspace)
        if file.is_file() and file.stat().st_size > MAX_FILE_BYTES:  # Too large to hold whole.
            text = read_text(file, head=2 * results.MAX_RESULT_CHARS, start=offset)
            return results.page(hide_keys(text), offset)[0]
        return seen.show(self._readings, str(file), read_text(file), offset) or EMPTY_FILE

    def write_file(self, path: str, content: str) -> str:
        """Create or replace a text file in the workspace."""
        file = confine(locate(path, self.workspace), self.workspace)
        with one_writer(file):
            old = read_text(file) if file.exists() else ""
            seen.require_whole(self._readings, str(file), old)
            if content == EMPTY_FILE and not old:  # The model is writing back what it was shown.
                content = ""
            save_text(file, content)
        seen.wrote(self._readings, str(file), content)
        return f"Wrote {len(content)} characters to {path}."

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace the one place in a file that has the exact text `old` with `new`."""
        file = confine(locate(path, self.workspace), self.workspace)
        with one_writer(file):
            text = read_text(file, limit=MAX_EDIT_BYTES)
            save_text(file, edited := replace_once(text, old, new))
        if seen.is_whole(self._readings, str(file), text):
            seen.wrote(self._readings, str(file), edited)
        return f"Edited {path}."

    def shell(self, command: str) -> str:
        """Run a shell command in the workspace and return what it prints."""
        return clip(run_command(command, self.workspace))

    @property
    def _readings(self) -> seen.Readings:
        return seen.current.get(self._own_readings)  # The running conversation's, if there is one.


def run(
    args: Namespace,
    answer: Callable[[str], str],
    prompt: str | Callable[[], str],
    restart: Callable[[], None] | None = None,
) -> NoReturn:
    """Print the prompt, or the answer to each question, and exit. A failure prints one line."""

    def show_prompt() -> None:
        text = prompt if isinstance(prompt, str) else prompt()
        print(output.escape(text) if sys.stdout.isatty() else text)

    def ask(question: str) -> None:
        with seen.keep_in({}):  # A question starts with no file read, until s05 keeps a history.
            print(output.escape(answer(session.check_question(question))))

    if args.show_prompt:
        session.finish(show_prompt)
    elif args.question is not None:
        session.finish(lambda: ask(args.question))
    else:
        session.answer_each_line(ask, show_prompt, restart)


# s02: more tools


def clip(text: str) -> str:
    """Hide API keys in a tool result, and cut a long one. An error is often at the end: keep it."""
    text = well_formed(hide_keys(text))
    if results.fits(text):
        return text

    def both_ends(size: int) -> str:
        return text[: size // 2] + results.CUT_MARKER.format(size) + text[-size // 2 :]

    return both_ends(results.most_that_fits(both_ends))


def ask_first(tool: Callable[..., str], yes: bool) -> Callable[..., str]:
    """Return the same tool, except that each call needs approval. `yes` gives it in advance."""

    @wraps(tool)
    def approved(**arguments: object) -> str:
        # If a file tool is given a link, ask about the file that would really change.
        if isinstance(owner := getattr(tool, "__self__", None), Tools):
            arguments = with_real_path(arguments, owner.workspace)
        if not (yes or confirm(tool.__name__, arguments)):
            raise PermissionError("Denied: the user did not approve this call.")
        return tool(**arguments)

    return approved


# s03: the instruction file


def read_if_present(path: Path) -> str:
    """Return the text of a file such as AGENTS.md: "" if missing or blank. A bad file raises."""
    if not (found := find_file(path.parent, path.name)):  # In any letter case.
        return ""
    root = project_root(path.parent)
    # The file may be a link, or hold only `@OTHER.md`. Neither may lead out of the project.
    return read_instructions(follow(found, root, prefix="@"), root)


def report_loaded(name: str | None, names: Sequence[str], workspace: Path) -> None:
    """Log which of these files was chosen and which it beat, or that there was none."""
    if not (name and (chosen := find_file(workspace, name))):
        prompt_log.info("No %s with any text in %s", " or ".join(names), workspace)
        return
    loaded = os.path.realpath(follow(chosen, project_root(workspace), prefix="@"))
    rivals = (find_file(workspace, each) for each in names[names.index(name) + 1 :])
    # A CLAUDE.md that links to AGENTS.md is the same file, so it was not passed over.
    passed = [file.name for file in rivals if file and os.path.realpath(file) != loaded]
    prompt_log.info("Loaded %s", ", passed over ".join([chosen.name, *passed]))


# s04 and s05 borrow these too, and the exercises borrow the SDK's types. Each is imported when it
# is first used, so that s03 runs no later lesson's code.

_LATER = {
    "promptsteps.builders": ["ContextBuilder", "Contribution", "Request"],
    "promptsteps.support.experience": ["recall"],
    "promptsteps.prompt_table": ["explain"],
    "promptsteps.conversation": ["Conversation"],
    "anthropic.types": ["MessageParam", "ToolParam", "ToolResultBlockParam", "ToolUseBlock"],
}

if TYPE_CHECKING:  # `as` tells a type checker that the name is offered to others.
    from anthropic.types import MessageParam as MessageParam
    from anthropic.types import ToolParam as ToolParam
    from anthropic.types import ToolResultBlockParam as ToolResultBlockParam
    from anthropic.types import ToolUseBlock as ToolUseBlock

    from promptsteps.builders import ContextBuilder as ContextBuilder
    from promptsteps.builders import Contribution as Contribution
    from promptsteps.builders import Request as Request
    from promptsteps.conversation import Conversation as Conversation
    from promptsteps.prompt_table import explain as explain
    from promptsteps.support.experience import recall as recall
else:

    def __getattr__(name):
        for module, names in _LATER.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"kit has no name {name!r}")
