"""An agent in one file. Install anthropic and python-dotenv, and put a key in .env.

The prompt, the conversation and the loop come first.
The rest keeps them from losing or leaking your text.
"""

import argparse
import codecs
import io
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from functools import wraps
from pathlib import Path
from threading import Thread
from typing import IO, Any, Literal
from urllib.parse import urlsplit
from uuid import uuid4

from anthropic import Anthropic, AnthropicError, APIStatusError, DefaultHttpxClient
from dotenv import dotenv_values
from pydantic import BaseModel, TypeAdapter, ValidationError, validate_call

IDENTITY = "You are a coding assistant. Answer briefly."
MAX_STEPS = 20
MAX_TOKENS = 16_000
MAX_RESULT_CHARS = 30_000
MAX_COMMAND_SECONDS = 60
MIB = 1024 * 1024

Registry = dict[str, Any]  # Each tool's function, under its name.
Json = dict[str, Any]


class AgentError(Exception):
    """An expected failure. Its message names the cause."""


# The prompt


class ContextBuilder:
    def __init__(self, workspace: Path, registry: Registry) -> None:
        self.workspace, self.registry = workspace, registry

    def sections(self) -> dict[str, str]:
        """Return each part of the prompt under its name, as it is at this moment."""
        hint = f"Tools you can call: {', '.join(self.registry)}." if self.registry else ""
        return {
            "identity": IDENTITY,
            "runtime_context": self._runtime_context(),
            "workspace_memory": self._load_workspace_memory(),
            "tool_hint": hint,
        }

    def build_system_prompt(self) -> str:
        return join(self.sections())

    def _runtime_context(self) -> str:
        return (
            "## Runtime Context\n\n"
            f"Current time: {datetime.now().astimezone():%A %Y-%m-%d %H:%M (UTC%z)}\n"
            f"Operating system: {platform.system()} {platform.machine()}\n"
            f"Workspace folder: {self.workspace}"
        )

    def _load_workspace_memory(self) -> str:
        for name in ["AGENTS.md", "CLAUDE.md"]:
            file = locate(name, self.workspace)
            if file.suffix.lower() not in (".md", ".txt", ".rst"):
                raise AgentError(f"{name} links to {file.name}, which is not documentation.")
            present = os.path.lexists(self.workspace / name) or file.exists()
            if present and (text := read_text(file, MIB).rstrip().lstrip("\n")):
                say(f"Loaded {name}")
                return "## Workspace Memory\n\n" + re.sub(r"\r\n?", "\n", text)
        say(f"No AGENTS.md or CLAUDE.md with any text in {self.workspace}")
        return ""


def join(sections: dict[str, str]) -> str:
    return "\n\n---\n\n".join(text for text in sections.values() if text)


# The conversation


class Conversation(BaseModel, extra="forbid"):
    """A history that only grows. The API refuses a changed past, and a change loses the cache."""

    format: Literal[1] = 1
    system: str
    tools: list[Json]
    messages: list[Json] = []
    sections_sent: dict[str, str]  # The latest text of each part of the prompt.

    def add_question(self, question: str, sections: dict[str, str]) -> None:
        """Append the question, after a note for each part of the prompt that has changed."""
        texts = []
        for name in self.sections_sent | sections:
            old, new = self.sections_sent.get(name, ""), sections.get(name, "")
            if old != new:
                heading = old.partition("\n")[0]
                gone = f'The part of the prompt that begins "{heading}" no longer applies.'
                note = f"{gone} It now reads:\n{new}" if old and new else new or gone
                texts.append(f'<note name="{name}">\n{note}\n</note>\n')
        blocks = [{"type": "text", "text": well_formed(text)} for text in [*texts, question]]
        self.messages.append({"role": "user", "content": blocks})
        self.sections_sent = sections

    def save(self, file: Path) -> None:
        save_text(file, self.model_dump_json(), mode=0o600)  # It holds what the tools have read.


def start_conversation(context: ContextBuilder, sections: dict[str, str]) -> Conversation:
    schemas = [
        {"name": name, "description": f.__doc__ or "", "input_schema": TypeAdapter(f).json_schema()}
        for name, f in context.registry.items()
    ]
    return Conversation(system=join(sections), tools=schemas, sections_sent=sections)


def load_conversation(file: Path, context: ContextBuilder) -> Conversation:
    try:
        chat = Conversation.model_validate_json(read_text(file, 256 * MIB))
    except ValidationError:
        raise AgentError(f"{file} is not a saved conversation. Name another file.") from None
    for name in context.registry.keys() - {tool["name"] for tool in chat.tools}:
        say(f"This conversation began without the tool {name}. A new conversation will have it.")
        del context.registry[name]
    return chat


# The loop


def agent_loop(chat: Conversation, registry: Registry, tools: "Tools", model: "Model") -> str:
    messages = chat.messages
    request = {"system": chat.system, "tools": chat.tools, "messages": messages}
    for _ in range(MAX_STEPS):
        content = model.reply_to(request)
        messages.append({"role": "assistant", "content": content})
        calls = [block for block in content if block["type"] == "tool_use"]
        if not calls:
            return "".join(block["text"] for block in content if block["type"] == "text")
        tools.start_reply(model.room_for_results(request, len(calls)))
        messages.append({"role": "user", "content": [run_tool(c, registry, tools) for c in calls]})
    raise AgentError(f"No answer after {MAX_STEPS} model calls.")


def run_tool(call: Json, registry: Registry, tools: "Tools") -> Json:
    say(f"> {call['name']} {call['input']!r:.200}")
    try:
        tool = validate_call(registry[call["name"]])  # Checks arguments against type hints.
        text, failed = str(tool(**call["input"])) or "(no output)", False
    except Exception as error:  # The model reads what went wrong, and can try another way.
        text, failed = f"{type(error).__name__}: {error}", True
    text = tools.clip(text)
    say(f"  {'failed: ' * failed}{' '.join(text.split()):.100}")
    return {"type": "tool_result", "tool_use_id": call["id"], "content": text, "is_error": failed}


# The tools


class Tools:
    """Four tools for one folder. The model reads their docstrings."""

    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace
        self.limit = MAX_RESULT_CHARS  # A small context window lowers it.
        self.seen: dict[Path, str] = {}  # Each file's text, as far as the model has been shown it.
        self.unsent: dict[Path, str] | None = None  # What the running reply's calls have read.

    def read_file(self, path: str, offset: int = 0) -> str:
        """Read a text file in the workspace."""
        file = locate(path, self.workspace)
        text = hide_keys(read_text(file))
        if offset and not 0 < offset < len(text):
            raise AgentError(f"There is no text at offset {offset}.")
        end = len(text) if len(text) - offset <= self.limit else offset + self.limit - 100
        shown = self.seen if self.unsent is None else self.unsent
        if shown.get(file, self.seen.get(file, "")).startswith(text[:offset]):
            shown[file] = text[:end]  # A page counts only if no gap precedes it.
        marker = f"\n[Cut: for the rest, call again with offset={end}.]" * (end < len(text))
        return text[offset:end] + marker

    def write_file(self, path: str, content: str) -> str:
        """Create or replace a text file in the workspace."""
        file = locate(path, self.workspace)
        if (read_text(file) if file.exists() else "") not in ("", self.seen.get(file)):
            raise AgentError(
                "Not written: the file was not read whole, or has changed since it was read. "
                "Read it, or use edit_file."
            )
        save_text(file, content)
        self.seen[file] = content
        (self.unsent or {}).pop(file, None)
        return f"Wrote {len(content)} characters to {path}."

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace the one place in a file that has the exact text `old` with `new`."""
        file = locate(path, self.workspace)
        text = read_text(file)
        if not old or old not in text:
            raise AgentError("Not edited: `old` is not in the file.")
        if text.find(old) != text.rfind(old):
            raise AgentError("Not edited: `old` is in the file more than once.")
        save_text(file, text.replace(old, new))
        return f"Edited {path}."

    def shell(self, command: str) -> str:
        """Run a shell command in the workspace and return what it prints."""
        return self.clip(run_command(command, self.workspace))

    def start_reply(self, limit: int) -> None:
        """Count earlier reads as seen. A reply's own reads reach the model only after its calls."""
        self.seen |= self.unsent or {}
        self.unsent, self.limit = {}, limit

    def clip(self, text: str) -> str:
        """Hide keys in a result, and cut a long one. An error is often at the end: keep it."""
        text, half = well_formed(hide_keys(text)), self.limit // 2 - 50
        if len(text) <= self.limit:
            return text
        return f"{text[:half]}\n[Cut: the middle is left out.]\n{text[-half:]}"


def ask_first(tool: Callable[..., str], workspace: Path, yes: bool) -> Callable[..., str]:
    """Return the same tool, except that each call needs approval. `yes` gives it in advance."""

    @wraps(tool)
    def approved(**arguments: Any) -> str:
        if "path" in arguments:  # If that is a link, name the file that would really change.
            file = locate(arguments["path"], workspace)
            arguments["path"] = f"./{file.relative_to(workspace).as_posix()}"
        if not (yes or confirm(f"{tool.__name__} {arguments!r}")):
            raise AgentError("Denied: the user did not approve this call.")
        return tool(**arguments)

    return approved


def confirm(call: str) -> bool:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        say("There is no terminal to ask at. --yes approves writes and commands.")
        return False
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # An early `y` is not about this call.
    say(f"Allow {call}? [y/N] ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


# Files

# The names of files and folders that may hold secrets. Source code is spared the second list.
ALWAYS_PRIVATE = re.compile(
    r"""
    \.(git|bare|hg|svn|jj) | .+\.git | \.(ssh|gnupg|aws|azure|kube|docker|password-store)
    | [._]netrc | \.(npmrc|yarnrc\.yml|pypirc|pgpass|my\.cnf|git-credentials|htpasswd|s3cfg)
    | \.\w+_history | \.env.* | \.dev\.vars
    """,
    re.VERBOSE,
)
PRIVATE_UNLESS_CODE = re.compile(
    r"""
    .+\.env(\..+)?
    | id_(rsa|dsa|ecdsa|ed25519).* | .+\.(pem|key|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfvars)
    | \.?(credentials|secrets?) | auth\.json
    | \.?(credentials|secrets?|passwords?|token|api[_-]?keys?)\.(json|ya?ml|toml|ini|txt)
    """,
    re.VERBOSE,
)
BACKUP = re.compile(r"([._-](bak|backup|old|orig|save|copy|tmp|\d+)|~)+$")
CODE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|md|pub)$")


def locate(path: str, workspace: Path) -> Path:
    """Return the real file that `path` means, unless it is outside the workspace or private."""
    named = workspace / os.path.expanduser(re.sub(r"^\$(HOME|\{HOME\})(?=/)", "~", path))
    if not os.path.lexists(named) and named.parent.is_dir():  # Try another letter case.
        same = (each for each in named.parent.iterdir() if each.name.lower() == named.name.lower())
        named = min(same, default=named)
    file = Path(os.path.realpath(named))
    if not file.is_relative_to(workspace):
        raise AgentError(f"{path} leads outside the workspace.")
    if is_private(file, workspace) or is_private(Path(named.name), Path()):
        raise AgentError(f"{path} is private: it may hold secrets.")
    return file


def is_private(file: Path, workspace: Path) -> bool:
    names = [BACKUP.sub("", name.lower()) for name in file.relative_to(workspace).parts]
    if names and names[-1].endswith((".example", ".sample", ".template")):
        names.pop()
    if any(map(ALWAYS_PRIVATE.fullmatch, names)):
        return True
    if CODE.search(file.name.lower()):
        return False
    home = Path.home().resolve()  # Programs keep their logins in its dot files.
    in_dot_file = home.is_relative_to(workspace) and str(file).startswith(f"{home}{os.sep}.")
    return in_dot_file or any(map(PRIVATE_UNLESS_CODE.fullmatch, names))


def read_text(file: Path, limit: int = 16 * MIB) -> str:
    if not file.is_file() or file.stat().st_size > limit:
        raise AgentError(f"{file} is missing, is no file, or is over {limit // MIB} MiB.")
    data = file.read_bytes()
    with suppress(UnicodeError):
        encoding = json.detect_encoding(data)  # Windows PowerShell saves UTF-16.
        text = data.decode(encoding)
        # `echo >>` adds UTF-8 to a UTF-16 file, and that reads as a line of Chinese.
        words = re.search(rb"[a-z]{2,} [a-z]{2,} [a-z]{2}", data)
        line_end = re.search("[\u2020-\uffff]{2}[\u0a00-\u0aff]", text)
        if "\0" not in text and not (encoding.startswith("utf-16") and (words or line_end)):
            return text.replace("\r\n", "\n") if is_crlf(text) else text
    raise AgentError(f"{file} is not UTF-8 text, or mixes two encodings. Save it as UTF-8.")


def is_crlf(text: str) -> bool:
    return text.count("\r\n") == text.count("\n") > 0


def save_text(file: Path, text: str, mode: int | None = None) -> None:
    """Keep the file's encoding and line ends. A draft is renamed, so a failure loses nothing."""
    if file.exists() and not os.access(file, os.W_OK):
        raise AgentError(f"{file} is read-only.")
    old = file.read_bytes() if file.exists() else b""
    encoding: str = json.detect_encoding(old)
    if is_crlf(old.decode(encoding)):
        text = re.sub(r"\r?\n", "\r\n", text)
    if encoding in ("utf-16", "utf-32") and not old.startswith(codecs.BOM_LE):
        text, encoding = f"\ufeff{text}", f"{encoding}-be"
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, file.name)
        draft.write_bytes(text.encode(encoding))
        if file.exists():
            shutil.copymode(file, draft)
        elif mode:
            draft.chmod(mode)
        draft.replace(file)


# Commands

KEPT_BYTES = 128 * 1024  # Of each end of a command's output.
# Nobody is there to close an editor or a pager, or to type a password.
UNATTENDED = {"GIT_EDITOR": "true", "GIT_SEQUENCE_EDITOR": "true", "EDITOR": "false"}
UNATTENDED |= {"VISUAL": "false", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"}
UNATTENDED |= {"GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}


def run_command(command: str, folder: Path) -> str:
    env = {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")}
    process = subprocess.Popen(
        command,
        shell=True,
        executable=None if sys.platform == "win32" else shutil.which("bash"),
        cwd=folder,
        env=env | UNATTENDED,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        start_new_session=True,  # So that its children can be killed with it.
    )
    output = bytearray()
    reader = Thread(target=keep_both_ends, args=(process.stdout, output), daemon=True)
    try:
        reader.start()
        with suppress(subprocess.TimeoutExpired):
            process.wait(MAX_COMMAND_SECONDS)
    finally:
        code = process.poll()
        kill_with_children(process)
    reader.join(1)
    text = output.decode(errors="replace")
    if code is None:
        raise TimeoutError(f"Timed out, and killed after {MAX_COMMAND_SECONDS} s.\n{text}")
    return f"[exit code {code}]\n{text}" if code else text or "(no output)"


def keep_both_ends(pipe: IO[bytes], output: bytearray) -> None:
    with pipe:
        while chunk := pipe.read(65536):
            redrawn = output.endswith(b"\r") or b"\r" in chunk
            output += chunk
            if redrawn:  # Keep only the last frame of a progress bar.
                output[:] = re.sub(rb"(?<![^\r\n])[^\r\n]*\r+(?=[^\r\n])", b"", output)
            del output[KEPT_BYTES:-KEPT_BYTES]


def kill_with_children(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


# The model

KEY, TOKEN, URL = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"
known_keys: set[str] = set()


class Model:
    def __init__(self) -> None:
        settings = read_settings()
        key, url = key_and_url(settings)
        if not (key or url):
            raise AgentError(f"Put {KEY} in .env, or the lines of `promptsteps model start`.")
        url = (url or "https://api.anthropic.com").rstrip("/").removesuffix("/v1")
        host = urlsplit(url).hostname
        # A proxy can't reach this machine.
        http_client = DefaultHttpxClient(trust_env=host not in ("127.0.0.1", "::1", "localhost"))
        self.client = Anthropic(api_key=key or "none", base_url=url, http_client=http_client)
        self.name = settings.get("ANTHROPIC_MODEL", "claude-sonnet-5-6")
        windows = [int(settings.get("CONTEXT_WINDOW", "0").replace(",", ""))]
        windows += [] if host == "api.anthropic.com" else [self._ollama_window()]
        self.window = min(filter(None, windows), default=None)

    def reply_to(self, request: Json) -> list[Json]:
        """Send a request, and return the reply's blocks. Raise if there is no whole reply."""
        most = MAX_TOKENS
        if self.window:  # Ollama would drop what doesn't fit, and not say so.
            if (size := estimate_tokens(request)) > self.window * 0.9:
                raise AgentError(
                    f"Not sent: about {size:,} tokens don't fit the window of {self.window:,}. "
                    "Start a new conversation, or raise OLLAMA_CONTEXT_LENGTH or CONTEXT_WINDOW."
                )
            most = min(most, self.window // 4, self.window - size)
        response = self.client.messages.create(model=self.name, max_tokens=most, **request)
        if not hasattr(response, "stop_reason"):
            raise AgentError(f"The server sent no API reply. Check {URL}.")
        if response.stop_reason not in ("tool_use", "end_turn"):  # Cut off, or refused.
            raise AgentError(f"The model stopped early ({response.stop_reason}).")
        blocks = [b.to_dict() for b in response.content or [] if b.type != "text" or b.text.strip()]
        content: list[Json] = json.loads(well_formed(json.dumps(blocks, ensure_ascii=False)))
        if not any(block["type"] in ("text", "tool_use") for block in content):
            raise AgentError("The model's reply was empty. Ask again.")
        ids = {b.get("id") for m in request["messages"] for b in m["content"] if type(b) is dict}
        for call in (block for block in content if block["type"] == "tool_use"):
            if call["id"] in ids:  # Some servers number each reply's calls from 0.
                call["id"] = f"toolu_{uuid4().hex}"
            ids.add(call["id"])
        return content

    def room_for_results(self, request: Json, calls: int) -> int:
        """Return the characters that each call's result may take, at a token for each."""
        if not self.window:
            return MAX_RESULT_CHARS
        share = int(self.window * 0.9 - estimate_tokens(request)) // (calls + 1)
        return min(max(share, 300), MAX_RESULT_CHARS)

    def _ollama_window(self) -> int:
        """Load the model, and ask Ollama for its window. Any other server gives 0."""
        client = self.client.with_options(max_retries=0)
        with suppress(APIStatusError, LookupError, TypeError, ValueError):
            listed: Any = client.get("/api/ps", cast_to=object)
            if "models" in listed:
                client.post("/api/generate", cast_to=object, body={"model": self.name})
                listed = client.get("/api/ps", cast_to=object)
            for each in listed["models"]:
                if each["name"].lower() in (self.name.lower(), f"{self.name.lower()}:latest"):
                    return int(each["context_length"])
        return 0


def read_settings() -> dict[str, str]:
    """Merge the shell's settings with `.env`'s, but never send one's key to the other's server."""
    file = Path(__file__).with_name(".env")
    saved = dotenv_values(stream=io.StringIO(read_text(file) if file.exists() else ""))
    in_file = {name: value for name, value in saved.items() if value}
    in_shell = {name: value for name, value in os.environ.items() if value}
    known_keys.update(each.get(name, "") for each in (in_file, in_shell) for name in (KEY, TOKEN))
    pairs = zip(key_and_url(in_file), key_and_url(in_shell), strict=True)
    if any(one and other and one != other for one, other in pairs):
        use_file = all(key_and_url(in_file)) and not all(key_and_url(in_shell))
        say(f"Using the key and the URL from {'.env' if use_file else 'your shell'}.")
        for name in (KEY, TOKEN, URL, "ANTHROPIC_CUSTOM_HEADERS"):
            (in_shell if use_file else in_file).pop(name, None)
            os.environ.pop(name, None)  # The SDK would read it from there.
    return in_file | in_shell


def key_and_url(settings: dict[str, str]) -> tuple[str | None, str | None]:
    return settings.get(KEY) or settings.get(TOKEN), settings.get(URL)


def estimate_tokens(request: Json) -> int:
    """Estimate on the high side: a token for three letters, and one for any other character."""
    return len(re.findall(r"[A-Za-z]{1,3}|\S", json.dumps(request, ensure_ascii=False)))


def hide_keys(text: str) -> str:
    for key in known_keys:
        if len(key) >= 8:  # A shorter one is a stand-in, such as "ollama".
            text = text.replace(key, "[key]")
    return text


def well_formed(text: str) -> str:
    """Replace each lone surrogate, which UTF-8 can't hold, with `?`."""
    return text.encode(errors="replace").decode()


# The terminal


def say(text: str, end: str = "\n", answer: bool = False) -> None:
    """Print as UTF-8, and spell out the control characters that a terminal would obey."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)
    stream = sys.stdout if answer else sys.stderr
    stream.buffer.write((hide_keys(text) + end).encode(errors="replace"))
    stream.flush()


def answer_each(
    questions: Iterable[str], context: ContextBuilder, tools: Tools, file: Path | None
) -> bool:
    """Answer the questions in one conversation, and say whether every one got an answer."""
    model, chat, all_answered = Model(), None, True
    for question in questions:
        # Load it for each question, since another terminal may have added to it.
        if file and file.exists() and file.stat().st_size:
            chat = load_conversation(file, context)
        try:
            sections = context.sections()  # Built afresh, so that an edit reaches this question.
            # Work on a copy, so that a question that fails leaves the conversation as it was.
            draft = deepcopy(chat) if chat else start_conversation(context, sections)
            draft.add_question(question, sections)
            say(agent_loop(draft, context.registry, tools, model), answer=True)
        except (AgentError, AnthropicError) as error:
            say(f"error: {error}")
            tools.seen, tools.unsent, all_answered = {}, None, False  # Its reads are forgotten too.
            continue
        chat = draft
        if file:
            chat.save(file)
    return all_answered


def main() -> None:
    parser = argparse.ArgumentParser(description="Ask an agent about a folder.")
    parser.add_argument("question", nargs="?", help="default: one a line, from stdin")
    parser.add_argument("--workspace", type=Path, default=".")
    parser.add_argument("--show-prompt", action="store_true")
    parser.add_argument("--yes", action="store_true", help="approve writes and commands")
    parser.add_argument("--conversation", type=Path, help="a file to carry on from, and save to")
    args = parser.parse_args()
    workspace = args.workspace.resolve(strict=True)
    tools = Tools(workspace)
    registry: Registry = {
        "read_file": tools.read_file,
        "write_file": ask_first(tools.write_file, workspace, args.yes),
        "edit_file": ask_first(tools.edit_file, workspace, args.yes),
        "shell": ask_first(tools.shell, workspace, args.yes),
    }
    context = ContextBuilder(workspace, registry)
    if args.show_prompt:
        say(context.build_system_prompt(), answer=True)
        return
    questions = [args.question] if args.question else filter(None, map(str.strip, sys.stdin))
    file = args.conversation and args.conversation.expanduser().resolve()
    if not answer_each(questions, context, tools, file):
        sys.exit(1)


if __name__ == "__main__":
    # By default these signals end Python with no `finally`, and a command would run on.
    for number in filter(None, [signal.SIGTERM, getattr(signal, "SIGHUP", None)]):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        main()
    except KeyboardInterrupt:
        say("Interrupted.")
        sys.exit(130)
    except (AgentError, AnthropicError, OSError, ValueError) as error:
        say(f"error: {error}")
        sys.exit(1)
