"""A small coding agent to copy: lesson s03's prompt, four tools and a resumable conversation.

Run `pip install anthropic python-dotenv`, and put ANTHROPIC_API_KEY in a .env beside this file. The
prompt and the loop come first. The rest keeps the agent from losing or leaking your text.
"""

import argparse
import io
import json
import os
import platform
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from threading import Thread
from typing import IO, Any, Literal
from urllib.parse import urlsplit

import anthropic
from dotenv import dotenv_values
from pydantic import BaseModel, TypeAdapter, ValidationError, validate_call

IDENTITY = "You are a coding assistant. Answer briefly."
MAX_STEPS = 20
MAX_TOKENS = 16_000
MAX_RESULT_CHARS = 30_000
MAX_COMMAND_SECONDS = 60
KEY, TOKEN, URL = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"

Registry = dict[str, Any]  # A registry maps each tool's name to its function.


class AgentError(Exception):
    """An expected failure, which is shown as a one-line message instead of a traceback."""


# Building the system prompt: the instructions that the model gets with every request


def build_sections(workspace: Path, tool_names: list[str]) -> dict[str, str]:
    """Build the parts ("sections") of the system prompt, and return each text under its name."""
    return {
        "identity": IDENTITY,
        "runtime_context": "## Runtime Context\n\n"
        f"Current time: {datetime.now().astimezone():%A %Y-%m-%d %H:%M (UTC%z)}\n"
        f"Operating system: {platform.system()} {platform.machine()}\n"
        f"Workspace folder: {workspace}",
        "workspace_memory": load_workspace_memory(workspace),
        "tool_hint": f"Tools you can call: {', '.join(tool_names)}." if tool_names else "",
    }


def load_workspace_memory(workspace: Path) -> str:
    for name in ["AGENTS.md", "CLAUDE.md"]:
        file = locate(name, workspace)
        if file.suffix.lower() not in (".md", ".txt", ".rst"):
            raise AgentError(f"{name} links to {file.name}, which is not documentation.")
        present = file.exists() or (workspace / name).is_symlink()
        if present and (text := read_text(file, mebibytes=1).rstrip().lstrip("\n")):
            if all(re.fullmatch(r"@\S+|\S+\.md", word) for word in text.split()):
                raise AgentError(f"{name} only points to {text}. Put the rules themselves in it.")
            say(f"Loaded {name}")
            return f"## Workspace Memory\n\n{text}"
    say(f"No AGENTS.md or CLAUDE.md with any text in {workspace}")
    return ""


def join(sections: dict[str, str]) -> str:
    return "\n\n---\n\n".join(text for text in sections.values() if text)


# Keeping the conversation: the messages so far, which can be saved and resumed


class Conversation(BaseModel, extra="forbid"):
    """The messages exchanged with the model so far. The API may refuse edits to old messages."""

    format: Literal[1] = 1
    system: str
    tools: list[Any]
    messages: list[Any] = []
    sections_sent: dict[str, str]  # The text that the model last saw for each part of the prompt.

    @contextmanager
    def question(self, text: str, sections: dict[str, str]) -> Iterator[None]:
        """Add the user's question. If the prompt has changed, add notes first to tell the model.

        If the `with` block fails, remove the question and every message after it.
        """
        notes, start = [], len(self.messages)
        for name in self.sections_sent | sections:
            if self.sections_sent.get(name) != sections.get(name):
                new = sections.get(name) or "(nothing)"
                note = f"The prompt's earlier {name} no longer applies. It now reads:\n{new}"
                notes.append(f'<note name="{name}">\n{note}\n</note>\n')
        blocks = [{"type": "text", "text": each} for each in [*notes, text]]
        self.messages.append({"role": "user", "content": blocks})
        try:
            yield
        except BaseException:
            # Answering failed partway. Tell the model which tools it called, as they may have run.
            undone = [block for message in self.messages[start:] for block in message["content"]]
            del self.messages[start:]
            if calls := [f"{b['name']} {b['input']}" for b in undone if b["type"] == "tool_use"]:
                note = f"A question failed after these calls. Check before you repeat one: {calls}"
                self.messages.append({"role": "user", "content": [{"type": "text", "text": note}]})
            raise
        self.sections_sent = sections

    def drop_thinking(self) -> bool:
        """Delete the model's thinking from every message. Return True if there was any."""
        before = str(self.messages)
        for message in self.messages:
            message["content"] = [b for b in message["content"] if "thinking" not in b["type"]]
        return str(self.messages) != before

    def with_cache_mark(self) -> list[Any]:
        """Return the messages, with a mark that asks the API to store (cache) a copy.

        The API charges less for stored messages when the next request repeats them unchanged.
        """
        *earlier, last = self.messages
        marked = last["content"][-1] | {"cache_control": {"type": "ephemeral"}}
        return [*earlier, last | {"content": [*last["content"][:-1], marked]}]


def open_conversation(file: Path | None, sections: dict[str, str], tools: Registry) -> Conversation:
    if not (file and file.exists() and file.stat().st_size):
        schemas = [
            {"name": name, "description": f.__doc__, "input_schema": TypeAdapter(f).json_schema()}
            for name, f in tools.items()
        ]
        return Conversation(system=join(sections), tools=schemas, sections_sent=sections)
    try:
        chat = Conversation.model_validate_json(read_text(file, mebibytes=256))
    except ValidationError:
        maker = "the promptsteps package" if b'"told":' in file.read_bytes() else "another program"
        raise AgentError(f"{file} is not a saved conversation: {maker} made it.") from None
    for name in tools.keys() - {tool["name"] for tool in chat.tools}:
        say(f"This conversation began without the tool {name}. A new conversation will have it.")
    return chat


def lock_for_this_run(file: Path) -> sqlite3.Connection:
    """Lock a conversation's file, so that a second run of the agent can't overwrite it.

    The lock is an SQLite database, because SQLite's locking works on every operating system.
    """
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = sqlite3.connect(file.with_name(f".{file.name}.lock"), timeout=0)
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        raise AgentError(f"Cannot use {file}: {error}. Is another run using it?") from None
    return lock


# The agent loop: call the model, run the tools that it asks for, and repeat until it answers


def agent_loop(chat: Conversation, model: "Model", run_tool: Callable[[Any], Any]) -> str:
    for _ in range(MAX_STEPS):
        try:
            response = model.client.messages.create(
                model=model.name,
                max_tokens=model.room_for_reply(chat),
                system=chat.system,
                tools=chat.tools,
                messages=chat.with_cache_mark(),
            )
        except anthropic.BadRequestError as error:
            # A resumed conversation may hold thinking (reasoning text) from a different model,
            # which the API rejects. Delete the thinking and try again.
            if re.search("thinking|signature|is bound to", str(error)) and chat.drop_thinking():
                continue
            raise
        blocks = checked_blocks(response)
        chat.messages.append({"role": "assistant", "content": blocks})
        if response.stop_reason != "tool_use":
            return "".join(block["text"] for block in blocks if block["type"] == "text")
        calls = [block for block in blocks if block["type"] == "tool_use"]
        chat.messages.append({"role": "user", "content": [run_tool(call) for call in calls]})
    raise AgentError(f"No answer after {MAX_STEPS} model calls.")


def checked_blocks(response: Any) -> list[Any]:
    """Return the parts of the model's reply. Raise if the reply is an error, cut off or empty."""
    if getattr(response, "content", None) is None:  # A server can send an error as HTTP 200 OK.
        raise AgentError(
            f"The server sent no answer: {getattr(response, 'error', response)!s:.300}"
        )
    if response.stop_reason not in ("tool_use", "end_turn"):
        raise AgentError(f"The model stopped early ({response.stop_reason}).")
    blocks = [b.to_dict() for b in response.content if b.type != "text" or (b.text or "").strip()]
    if not (kinds := {block["type"] for block in blocks} & {"text", "tool_use"}):
        raise AgentError("The model's reply was empty. Ask again.")
    # Some servers misreport why the model stopped, so check for a tool call in the reply.
    response.stop_reason = "tool_use" if "tool_use" in kinds else "end_turn"
    # Every later request repeats the model's reply, so replace any invalid Unicode in it with `?`.
    return list(json.loads(json.dumps(blocks, ensure_ascii=False).encode(errors="replace")))


# The tools: functions that the model can ask the agent to run


class Tools:
    """The four tools that the model can call. Each docstring is sent as the tool's description."""

    def __init__(self, workspace: Path, result_chars: int = MAX_RESULT_CHARS) -> None:
        self.workspace, self.result_chars = workspace, result_chars

    def read_file(self, path: str, offset: int = 0) -> str:
        """Read a text file in the workspace."""
        file = locate(path, self.workspace)
        text = "\n".join(sorted(os.listdir(file))) if file.is_dir() else hide_keys(read_text(file))
        if offset and not 0 < offset < len(text):
            raise AgentError(f"There is no text at offset {offset}.")
        end = offset + self.result_chars - 100  # Leave room for the "[Cut: ...]" line below.
        marker = f"\n[Cut: for the rest, call again with offset={end}.]" if end < len(text) else ""
        return text[offset:end] + marker

    def write_file(self, path: str, content: str) -> str:
        """Create a new text file in the workspace."""
        file = locate(path, self.workspace)
        with rewriting(file) as draft:
            if file.exists() and read_text(file).strip():
                raise AgentError("Not written: the file exists. Use edit_file to change it.")
            draft.write(content.encode())
        return f"Wrote {len(content)} characters to {path}."

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace the exact text `old` in a file with `new`. An empty `old` adds to the end."""
        file = locate(path, self.workspace)
        with rewriting(file) as draft:
            data = file.read_bytes() if file.exists() and read_text(file) else b""
            if b"\0" in data:
                raise AgentError(f"Not edited: {path} is UTF-16. Save it as UTF-8.")
            text = data.decode()
            end = "\r\n" if "\r\n" in text else "\n"  # Keep the file's style of line ending.
            old, new = re.sub(r"\r?\n", end, old), re.sub(r"\r?\n", end, new)
            if not old:
                text += (end if text and not text.endswith("\n") else "") + new.rstrip(end) + end
            elif old not in text or text.find(old) != text.rfind(old):
                where = "in the file more than once" if old in text else "not in the file"
                raise AgentError(f"Not edited: `old` is {where}. Read the file, and copy a part.")
            else:
                text = text.replace(old, new)
            draft.write(text.encode())
        return f"Edited {path}."

    def shell(self, command: str) -> str:
        """Run a shell command in the workspace and return what it prints."""
        env = {name: text for name, text in os.environ.items() if not name.startswith("ANTHROPIC_")}
        process = subprocess.Popen(
            command if sys.platform == "win32" else [shutil.which("bash") or "sh", "-c", command],
            shell=sys.platform == "win32",
            cwd=self.workspace,
            # Stop git from opening an editor or asking for a password, since nobody can answer.
            env=env | {"GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # Give the command its own process group, so that its children can be killed with it.
            start_new_session=True,
        )
        output = bytearray()

        def keep_both_ends(pipe: Any) -> None:
            while chunk := pipe.read1():
                output.extend(chunk)
                del output[65536:-65536]

        reader = Thread(target=keep_both_ends, args=[process.stdout], daemon=True)
        try:
            reader.start()
            status = f"[exit code {code}]\n" if (code := process.wait(MAX_COMMAND_SECONDS)) else ""
        except subprocess.TimeoutExpired:
            status = f"[Timed out, and killed after {MAX_COMMAND_SECONDS} s]\n"
        finally:
            if sys.platform == "win32":
                subprocess.run(f"taskkill /F /T /PID {process.pid}", capture_output=True)
            else:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        reader.join(1)
        return status + output.decode(errors="replace")


def run_tool(call: Any, registry: Registry, tools: Tools, yes: bool) -> dict[str, Any]:
    """Run a tool call from the model. All tools but read_file need your approval, or --yes."""
    name, arguments = call["name"], call["input"]
    say(f"> {name} {arguments!r:.200}")
    try:
        # validate_call checks the model's arguments against the tool's type hints.
        tool = validate_call(registry[name])
        if name in ("write_file", "edit_file"):
            # If the path is a symbolic link, ask the user about the file that would really change.
            real = locate(arguments["path"], tools.workspace).relative_to(tools.workspace)
            arguments = arguments | {"path": f"./{real.as_posix()}"}
        if not (name == "read_file" or yes or confirm(f"{name} {arguments!r}")):
            raise AgentError("Denied: the user did not approve this call.")
        text, failed = str(tool(**arguments)) or "(no output)", False
    except Exception as error:  # Send the error to the model, so that it can try another way.
        text, failed = f"{type(error).__name__}: {error}", True
    text, half = hide_keys(text), tools.result_chars // 2 - 20
    if len(text) > tools.result_chars:
        # Cut the middle out of a long result, and keep the end, which is where errors often appear.
        text = f"{text[:half]}\n[Cut: the middle is left out.]\n{text[-half:]}"
    say(f"  {'failed: ' * failed}{' '.join(text.split()):.100}")
    return {"type": "tool_result", "tool_use_id": call["id"], "content": text, "is_error": failed}


def confirm(call: str) -> bool:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        say("There is no terminal to ask at. --yes approves writes and commands.")
        return False
    if sys.platform != "win32":
        import termios

        # Discard anything typed earlier, so that a stray `y` can't approve this call.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    say(f"Allow {call}? [y/N] ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


# Reading and writing files safely

# The file tools refuse a path that matches PRIVATE, because such a file may hold secrets.
PRIVATE = re.compile(
    r"""\.(git|bare|hg|svn|jj|ssh|gnupg|aws|azure|kube|docker/config|\w+_history)\b(?!-) | [._]netrc
    | \.(envs?|envrc|flaskenv|npmrc|yarnrc|pypirc|pgpass|my\.cnf|htpasswd|s3cfg|dev\.vars)(?![a-z])
    | \.(pem|key|p8|p12|pfx|jks|keystore|ppk|kdbx|tfvars|tfstate)(?![a-z]) | id_(rsa|dsa|ec|ed)
    | (?<![a-z])(secrets?|credentials?|passwords?|token|api.?keys?|auth\.json)(?![a-z])
    | kubeconfig | service.?account""",
    re.VERBOSE,
)
# Source code, documentation and samples match HARMLESS, and are allowed even if they match PRIVATE.
HARMLESS = re.compile(
    r"""(?<!/\.env)\.(pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|rb|java|kt|scala|swift|[ch](pp)?|cs|php
    | lua|dart|exs?|sh|sql|tf|proto|html|s?css|mdx?|rst|adoc|pub)$ | /(dockerfile|makefile|readme)$
    | [/._-](example|sample|template|dist)(\.(env|json|ya?ml|toml))?$""",
    re.VERBOSE,
)


def locate(path: str, workspace: Path) -> Path:
    """Resolve `path` to a real file. Raise if it is outside the workspace or may hold secrets."""
    named = workspace / os.path.expanduser(path.replace("$HOME/", "~/"))
    if not os.path.lexists(named) and named.parent.is_dir():
        # No file has this exact name, so look for the same name in another letter case.
        same = (each for each in named.parent.iterdir() if each.name.lower() == named.name.lower())
        named = min(same, default=named)
    file = Path(os.path.realpath(named))
    if not file.is_relative_to(workspace):
        raise AgentError(f"{path} leads outside the workspace.")
    name = f"/{file.relative_to(workspace).as_posix().lower()}"
    home = Path.home().resolve()  # Hidden files in the home folder can hold passwords and keys.
    is_login = home.is_relative_to(workspace) and str(file).startswith(f"{home}{os.sep}.")
    if is_login or (PRIVATE.search(name) and not HARMLESS.search(name)):
        raise AgentError(f"{path} is private: by its name, it may hold secrets.")
    return file


def read_text(file: Path, mebibytes: int = 16) -> str:
    if not file.is_file():
        raise AgentError(f"{file} is {'not a text file' if file.exists() else 'missing'}.")
    if file.stat().st_size > mebibytes * 2**20:
        raise AgentError(f"{file} is over the limit of {mebibytes} MiB.")
    data = file.read_bytes()
    with suppress(UnicodeError):
        # Detect the encoding, because Windows PowerShell saves files as UTF-16.
        text = data.decode(json.detect_encoding(data))
        # Refuse mixed encodings, as when `echo >>` has added a UTF-8 line to a UTF-16 file.
        if "\0" not in text and text.endswith("\n") >= data.endswith(b"\n"):
            return re.sub(r"\r\n?", "\n", text)
    raise AgentError(f"{file} is not UTF-8 text, or mixes two encodings. Save it as UTF-8.")


@contextmanager
def rewriting(file: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Let the `with` block write a temporary file, which replaces `file` if the block succeeds."""
    if file.exists() and not os.access(file, os.W_OK):
        raise AgentError(f"{file} is read-only.")
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.draft")
    try:
        # The temporary file is also a lock: if it already exists, another agent may be writing.
        draft.touch(mode, exist_ok=False)
    except FileExistsError:
        raise AgentError(f"Another run is writing {file}. If none is, delete {draft}.") from None
    try:
        if file.exists():
            shutil.copymode(file, draft)
            if sys.platform != "win32":
                # Keep the file's owner. Otherwise whoever runs the agent would become the owner.
                os.chown(draft, file.stat().st_uid, file.stat().st_gid)
        with draft.open("wb") as stream:
            yield stream
        if file.exists() and file.stat().st_nlink > 1:
            # Overwrite the file in place. If it were replaced, its hard links would keep old text.
            shutil.copyfile(draft, file)
            draft.unlink()
        else:
            draft.replace(file)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


# Connecting to the model's API


class Model:
    def __init__(self) -> None:
        shell, saved = {name: value for name, value in os.environ.items() if value}, read_dotenv()
        # Take the API key from the same place as the server's URL (the environment or .env), so
        # that a key is never sent to a server that it wasn't meant for.
        source = shell if URL in shell else saved if URL in saved else saved | shell
        key, url = source.get(KEY) or source.get(TOKEN), source.get(URL)
        if not (key or url):
            raise AgentError(f"Put {KEY} in .env, or the lines of `promptsteps model start`.")
        url = (url or "https://api.anthropic.com").rstrip("/").removesuffix("/v1")
        is_local = urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")
        if source is saved:
            # This variable may hold an API key meant for a different server, so don't send it.
            os.environ.pop("ANTHROPIC_CUSTOM_HEADERS", None)
        # Ignore proxy settings for a server on this machine, because a proxy can't reach it.
        http = anthropic.DefaultHttpxClient(trust_env=not is_local)
        self.client = anthropic.Anthropic(api_key=key or "none", base_url=url, http_client=http)
        settings = saved | shell
        self.name = settings.get("ANTHROPIC_MODEL", "claude-sonnet-5-6")
        windows = [int(settings.get("CONTEXT_WINDOW", "0").replace(",", ""))]
        windows += [] if url == "https://api.anthropic.com" else [self._ask_for_window()]
        self.window = min(filter(None, windows), default=None)

    def room_for_reply(self, chat: Conversation) -> int:
        """Return how many tokens the reply may take. Raise if the request is too long to send."""
        if not self.window:
            return MAX_TOKENS
        # Overestimate the tokens: count one for every four letters, and one for any other symbol.
        size = len(re.findall(r"[A-Za-z]{1,4}|\S", str([chat.system, chat.tools, chat.messages])))
        # Refuse a request that is too long for the model, as some servers silently drop text.
        if size > self.window * 0.9:
            raise AgentError(
                f"Not sent: about {size:,} tokens don't fit the window of {self.window:,}. "
                "Start a new conversation, or raise OLLAMA_CONTEXT_LENGTH or CONTEXT_WINDOW."
            )
        return min(MAX_TOKENS, self.window // 4, self.window - size)

    def _ask_for_window(self) -> int:
        """Ask the server how many tokens a request may hold. Return 0 if the server can't say."""
        client: Any = self.client.with_options(max_retries=0)
        not_known = anthropic.APIStatusError, AttributeError, LookupError, TypeError, ValueError
        with suppress(*not_known):
            # The Ollama model server reports a token limit only for a loaded model, so load ours.
            if "models" in client.get("/api/ps", cast_to=object):
                client.post("/api/generate", cast_to=object, body={"model": self.name})
            for each in client.get("/api/ps", cast_to=object)["models"]:
                if each["name"].lower() in (self.name.lower(), f"{self.name.lower()}:latest"):
                    return int(each["context_length"])
        with suppress(*not_known):
            return int(client.models.retrieve(self.name).max_input_tokens)
        return 0


def read_dotenv() -> dict[str, str]:
    file = Path(__file__).with_name(".env")
    saved = dotenv_values(stream=io.StringIO(read_text(file) if file.exists() else ""))
    return {name: value for name, value in saved.items() if value}


def hide_keys(text: str) -> str:
    """Replace your API keys in `text` with `[key]`. A command's output or a file may hold one."""
    for settings in (os.environ, read_dotenv()):
        for key in (settings.get(KEY, ""), settings.get(TOKEN, "")):
            if len(key) >= 8:  # A key under 8 characters is a dummy like "ollama", not a secret.
                text = text.replace(key, "[key]")
    return text


# Printing to the terminal, and reading the command line


def say(text: str, end: str = "\n", answer: bool = False) -> None:
    """Print `text` as UTF-8. Escape control characters, so that a terminal doesn't act on them."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)
    stream = sys.stdout if answer else sys.stderr
    stream.buffer.write((text + end).encode(errors="replace"))
    stream.flush()


def describe(error: Exception) -> str:
    if isinstance(error, anthropic.APIConnectionError) and error.request.url.host == "127.0.0.1":
        return f"No reply from {URL}. For the local model, run `promptsteps model start`."
    return str(error)


def main() -> int:
    parser = argparse.ArgumentParser(description="Ask an agent about a folder.")
    parser.add_argument("question", nargs="?", help="default: each line of stdin is a question")
    parser.add_argument("--workspace", type=Path, default=".")
    parser.add_argument("--show-prompt", action="store_true")
    parser.add_argument("--yes", action="store_true", help="approve writes and commands")
    parser.add_argument("--conversation", type=Path, help="a file to carry on from, and save to")
    args = parser.parse_args()
    tools = Tools(args.workspace.resolve(strict=True))
    functions: list[Any] = [tools.read_file, tools.write_file, tools.edit_file, tools.shell]
    registry = {function.__name__: function for function in functions}
    sections = build_sections(tools.workspace, list(registry))
    if args.show_prompt:
        say(join(sections), answer=True)
        return 0
    model, exit_code = Model(), 0
    if model.window:
        # The model can read only so much text at once, so limit the length of each tool's result.
        tools.result_chars = min(MAX_RESULT_CHARS, model.window // 3)
    run = partial(run_tool, registry=registry, tools=tools, yes=args.yes)
    file = args.conversation and args.conversation.expanduser().resolve()
    with closing(lock_for_this_run(file)) if file else nullcontext():
        chat = open_conversation(file, sections, registry)
        for question in [args.question] if args.question else filter(str.strip, sys.stdin):
            try:
                # Rebuild the prompt for each question, so that edits to AGENTS.md apply at once.
                sections = build_sections(tools.workspace, [tool["name"] for tool in chat.tools])
                with chat.question(question.strip(), sections):
                    say(agent_loop(chat, model, run), answer=True)
            except (AgentError, anthropic.AnthropicError) as error:
                say(f"error: {hide_keys(describe(error))}")
                exit_code = 1
            finally:
                if file and chat.messages:
                    # The saved conversation quotes your files, so only you may read it.
                    with rewriting(file, mode=0o600) as draft:
                        draft.write(chat.model_dump_json().encode())
    return exit_code


if __name__ == "__main__":
    # Turn SIGTERM and SIGHUP into a normal exit. By default they end Python without running
    # `finally` blocks, which would leave a shell command running.
    for number in filter(None, [signal.SIGTERM, getattr(signal, "SIGHUP", None)]):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
    except (AgentError, anthropic.AnthropicError, OSError, ValueError) as error:
        say(f"error: {describe(error)}")
        sys.exit(1)
