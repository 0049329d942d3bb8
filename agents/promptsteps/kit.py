"""The helpers that lessons s01 to s03 import, in the order in which the lessons use them.

Each function here shows the ordinary case, and leaves rare cases to the modules in `support/`.
"""

from __future__ import annotations

import inspect
import io
import logging
import os
import sys
from argparse import Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, ParamSpec, TypeVar

from promptsteps import local
from promptsteps.local.client import local_client
from promptsteps.support import endpoint, options, output, results, session, window
from promptsteps.support.approval import NOT_APPROVED, confirm, with_real_path
from promptsteps.support.content import text_of, well_formed
from promptsteps.support.edits import created, edited, require_file_name
from promptsteps.support.endpoint import DEFAULT_MODEL, Endpoint
from promptsteps.support.errors import InputError, RunError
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
from promptsteps.support.saving import change_text
from promptsteps.support.settings import chosen_window, load_settings

if TYPE_CHECKING:  # The SDK is slow to import, so load it only to ask a model.
    from anthropic.types import Message, ToolResultBlockParam

P = ParamSpec("P")
T = TypeVar("T")
prompt_log = logging.getLogger("promptsteps.prompt")
tool_log = logging.getLogger("promptsteps.tools")


# Helpers for the agent loop in lesson s01

MAX_STEPS = 20
# The most tokens that the model may write in one reply, including its thinking. Above 21,333, the
# SDK refuses to make the call unless the reply is streamed.
MAX_TOKENS = 16_000
NO_ANSWER = {
    "refusal": "The model refused to answer. Reword the question.",
    "max_tokens": "The reply was cut off at its token limit. Ask for less at a time.",
    "model_context_window_exceeded": "The reply was cut off: the context window is full. "
    "Ask about less at a time, or start a new conversation.",
}


def connect() -> Endpoint:
    """Return the API client and the model's name. Both are chosen on the first call, and reused."""
    chosen = endpoint.chosen  # `chosen` holds what the options --model and --local asked for.
    with chosen.lock:
        if not chosen.endpoint:
            load_settings()  # Load settings, such as the API key, from the `.env` file.
            wants_local = chosen.local or local.is_set_up_by_hand()
            if not wants_local and (client := endpoint.client_for_key_or_url()):
                model = chosen.model or os.getenv("ANTHROPIC_MODEL", DEFAULT_MODEL)
            else:
                client, model = local_client(asked_for=wants_local), local.model_name()
            chosen.endpoint = Endpoint(client, model)
        return chosen.endpoint


def final_text(response: Message) -> str:
    """Return the text of the model's last reply. If it holds no answer, raise `RunError`."""
    reason = str(response.stop_reason)
    if reason not in ("end_turn", "stop_sequence"):
        raise RunError(NO_ANSWER.get(reason, f"The model stopped early ({reason}). Ask again."))
    # Some servers say that the model has finished even though its reply asks to run a tool.
    if any(block.type == "tool_use" for block in response.content):
        raise RunError("The reply ended on a tool call that was not marked as one. Ask again.")
    if not (text := text_of(response.content)).strip():
        raise RunError("The model's reply was empty. Ask again, or reword the question.")
    return text


def blocks(response: Message) -> list[Any]:
    """Return the parts of the model's reply as dicts, to be sent back with the next request.

    The model's thinking is kept unchanged. Blank text is dropped, because the API rejects it.
    """
    return [b.to_dict() for b in response.content if b.type != "text" or b.text.strip()]


def show_remarks(response: Message) -> None:
    """Print any text that came with the tool calls. The model may not say it again."""
    if text := text_of(response.content).strip():
        tool_log.info("%s", text)


class StepLimitError(RunError):
    """The agent reached its limit of model calls, and the model had still given no answer."""

    def __init__(self, steps: int) -> None:
        super().__init__(f"No answer after {steps} model calls. Ask for a smaller piece of work.")


def shown(run_tool: Callable[P, ToolResultBlockParam]) -> Callable[P, ToolResultBlockParam]:
    """Decorate a function that runs a tool call, so that the call and its result are printed."""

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


# Helpers for `main` in lesson s01


def parse_args(description: str | None, *later_options: str) -> Namespace:
    """Set up the terminal, and parse the basic options plus those named in `later_options`."""
    output.set_up()
    if isinstance(sys.stdin, io.TextIOWrapper):
        # Drop the invisible byte-order mark that piped text may start with. Don't crash on invalid
        # UTF-8 here, because `check_question` reports it with a clear message.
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


class Tools:
    """The four tools that the model can call on one folder, the workspace.

    Each method's docstring is sent to the model as the tool's description. No tool asks for
    approval, and `shell` can reach outside the workspace. The file tools call `confine`, which
    refuses a file that is outside the workspace or may hold secrets.
    """

    def __init__(self, workspace: Path | str) -> None:
        self.workspace = Path(workspace).resolve()

    def read_file(self, path: str, offset: int = 0) -> str:
        """Read a text file in the workspace."""
        file = confine_reading(locate(path, self.workspace), self.workspace)
        if file.is_dir():
            names = (each.name + "/" * each.is_dir() for each in sorted(file.iterdir()))
            rest = "\n".join(names)[offset:] or "(empty folder)"
        elif file.is_file() and file.stat().st_size > MAX_FILE_BYTES:
            # The file is too big to load whole, so read only a piece that starts at `offset`.
            rest = hide_keys(read_text(file, head=2 * results.MAX_RESULT_CHARS, start=offset))
        else:
            rest = hide_keys(read_text(file))[offset:]
        return results.page(rest, offset, result_tokens()) or "(empty file)"

    def write_file(self, path: str, content: str) -> str:
        """Create a new text file in the workspace."""
        require_file_name(path)
        file = confine(locate(path, self.workspace), self.workspace)
        change_text(file, lambda text: created(text, content))
        return f"Wrote {len(content)} characters to {path}."

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace the exact text `old` in a file with `new`. An empty `old` adds to the end."""
        require_file_name(path)
        file = confine(locate(path, self.workspace), self.workspace)
        change_text(file, lambda text: edited(text, old, new))
        return f"Edited {path}."

    def shell(self, command: str) -> str:
        """Run a shell command and return what it prints. Each starts afresh in the workspace."""
        return clip(run_command(command, self.workspace))


def result_tokens() -> int | None:
    """Return the most tokens allowed in a tool's result, or None to use the default limit."""
    connected = endpoint.chosen.endpoint
    if connected and connected.model == local.model_name():
        tokens: int | None = local.CONTEXT_TOKENS
    else:
        tokens = window.small_window(*connected) if connected else chosen_window()
    return tokens and int(tokens * results.WINDOW_SHARE)


def run(
    args: Namespace,
    answer: Callable[[str], str],
    prompt: str | Callable[[], str],
    restart: Callable[[], None] | None = None,
) -> NoReturn:
    """Answer the user's questions and exit. With --show-prompt, print the system prompt instead."""

    def show_prompt() -> None:
        text = prompt if isinstance(prompt, str) else prompt()
        print(output.escape(text) if sys.stdout.isatty() else text)

    def ask(question: str) -> None:
        print(output.escape(answer(session.check_question(question))))

    if args.show_prompt:
        session.finish(show_prompt)
    elif args.question is not None:
        session.finish(lambda: ask(args.question))
    else:
        session.answer_each_line(ask, show_prompt, restart)


# Helpers for the tools in lesson s02


def require_plain_function(tool: Callable[..., object]) -> None:
    """Refuse a tool that uses `async def` or `yield`. Calling one would not run its body."""
    kinds = inspect.iscoroutinefunction, inspect.isasyncgenfunction, inspect.isgeneratorfunction
    if any(is_kind(tool) for is_kind in kinds):
        raise InputError(
            f"The tool {tool.__name__} uses `async def` or `yield`, so it would never run. "
            "Write a plain function that returns its result. It may call `asyncio.run`."
        )


def clip(result: object) -> str:
    """Turn a tool's result into text for the model. Hide API keys, and shorten a long result.

    What counts as long depends on the model that `connect` chose. If an Ollama server runs it, the
    first call may ask that server for its context window.
    """
    text = well_formed(hide_keys(str(result)))
    return results.both_ends(text, result_tokens()) or "(no output)"


def ask_first(tool: Callable[P, T], yes: bool) -> Callable[P, T]:
    """Wrap `tool` so that the user must approve each call. If `yes` is true, skip the asking."""
    require_plain_function(tool)

    @wraps(tool)
    def approved(*args: P.args, **kwargs: P.kwargs) -> T:
        call = inspect.signature(tool).bind(*args, **kwargs)
        # If the path is a symbolic link, ask the user about the file that would really change.
        if isinstance(owner := getattr(tool, "__self__", None), Tools):
            call.arguments.update(with_real_path(call.arguments, owner.workspace))
        if not (yes or confirm(tool.__name__, call.arguments)):
            raise PermissionError(NOT_APPROVED)
        return tool(*call.args, **call.kwargs)

    return approved


# Helpers for reading an instruction file, such as AGENTS.md, in lesson s03


def read_if_present(path: Path) -> str:
    """Return the text of a file such as AGENTS.md, or "" if the file is missing or blank.

    Raise `InputError` if the file exists but can't be used.
    """
    if not (found := find_file(path.parent, path.name)):  # Ignore the name's letter case.
        return ""
    root = project_root(path.parent)
    # The file may point to another file, as a symbolic link or by holding only `@OTHER.md`. Follow
    # it, but refuse a file outside the project.
    return read_instructions(follow(found, root, prefix="@"), root)


def report_loaded(name: str | None, names: Sequence[str], workspace: Path) -> None:
    """Log which instruction file, such as AGENTS.md, was loaded, if any, and which were not."""
    if not (name and (chosen := find_file(workspace, name))):
        prompt_log.info("No %s with any text in %s", " or ".join(names), workspace)
        return
    loaded = os.path.realpath(follow(chosen, project_root(workspace), prefix="@"))
    rivals = (find_file(workspace, each) for each in names[names.index(name) + 1 :])
    # Name the instruction files that were not loaded, but not a symbolic link to the loaded file.
    passed = [file.name for file in rivals if file and os.path.realpath(file) != loaded]
    prompt_log.info("Loaded %s", ", passed over ".join([chosen.name, *passed]))
