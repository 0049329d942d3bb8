"""A coding agent to copy: lesson s03's prompt, four tools and a resumable conversation.

Run `pip install anthropic python-dotenv`, and put ANTHROPIC_API_KEY in a .env beside this file.
Read the prompt, the conversation, the loop and the tools first, and then `main` at the end.
"""

import argparse
import codecs
import errno
import fnmatch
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
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any, Literal
from urllib.parse import urlsplit

import anthropic
import httpx2
from dotenv import dotenv_values
from pydantic import BaseModel, TypeAdapter, ValidationError, validate_call

IDENTITY = "You are a coding assistant. Answer briefly."
MAX_STEPS = 20
MAX_TOKENS = 16_000
MAX_RESULT_CHARS = 30_000
MAX_COMMAND_SECONDS = 60
KEY, TOKEN, URL = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"
HOSTED_URL = "https://api.anthropic.com"

Registry = dict[str, Any]  # A registry maps each tool's name to its function.


class AgentError(Exception):
    """An expected failure, which is shown as a one-line message instead of a traceback."""


# Building the system prompt: the instructions that the model gets with every request


def build_sections(workspace: Path, tool_names: list[str]) -> dict[str, str]:
    """Build the sections of the system prompt, each under its name."""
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
        if present and (text := read_text(file, limit=2**20).rstrip().lstrip("\n")):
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
            if note := note_of_calls(undone):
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
        chat = Conversation.model_validate_json(read_text(file, limit=2**28))
    except ValidationError:
        maker = "the promptsteps package" if b'"told":' in file.read_bytes() else "another program"
        raise AgentError(f"{file} is not a saved conversation: {maker} made it.") from None
    for name in tools.keys() - {tool["name"] for tool in chat.tools}:
        say(f"This conversation began without the tool {name}. A new conversation will have it.")
    return chat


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
            # A resumed conversation may hold another model's thinking, which the API rejects.
            if re.search("thinking|signature|is bound to", str(error)) and chat.drop_thinking():
                continue
            raise
        blocks = checked_blocks(response)
        chat.messages.append({"role": "assistant", "content": blocks})
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        if response.stop_reason != "tool_use":
            return text
        if text:  # The model may not say this again.
            say(text)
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
        require_file_name(path)
        change_text(locate(path, self.workspace), lambda text: created(text, content))
        return f"Wrote {len(content)} characters to {path}."

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace the exact text `old` in a file with `new`. An empty `old` adds to the end."""
        require_file_name(path)
        change_text(locate(path, self.workspace), lambda text: edited(text, old, new))
        return f"Edited {path}."

    def shell(self, command: str) -> str:
        """Run a shell command and return what it prints. Each starts afresh in the workspace."""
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
        # A model can send anything, so check it against the type hints.
        tool = validate_call(registry[name])
        if name in ("write_file", "edit_file"):
            require_file_name(arguments["path"])
            # If the path is a symbolic link, ask the user about the file that would really change.
            real = locate(arguments["path"], tools.workspace).relative_to(tools.workspace)
            arguments = arguments | {"path": f"./{real.as_posix()}"}
        if not (name == "read_file" or yes or confirm(f"{name} {arguments!r}")):
            raise AgentError("Denied: the user did not approve this call.")
        text, failed = str(tool(**arguments)) or "(no output)", False
    except Exception as error:  # Tell the model, so that it can try another way.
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


# Finding and reading files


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
    # A link's own name counts too.
    inside = (f for f in (file, Path(os.path.normpath(named))) if f.is_relative_to(workspace))
    names = [each.relative_to(workspace).as_posix() + "/" * file.is_dir() for each in inside]
    home = Path.home().resolve()  # Hidden files in the home folder can hold passwords and keys.
    is_login = home.is_relative_to(workspace) and str(file).startswith(f"{home}{os.sep}.")
    if is_login or any(map(is_private_name, names)):
        raise AgentError(f"{path} may hold secrets, so only an approved command can read it.")
    return file


def read_text(file: Path, limit: int = 2**24) -> str:
    if not file.is_file():
        raise AgentError(f"{file} is {'not a text file' if file.exists() else 'missing'}.")
    if file.stat().st_size > limit:
        raise AgentError(f"{file} is over the limit of {limit >> 20} MiB.")
    data = file.read_bytes()
    with suppress(UnicodeError):
        # Detect the encoding, because Windows PowerShell saves files as UTF-16.
        text = data.decode(json.detect_encoding(data))
        # Refuse mixed encodings, as when `echo >>` has added a UTF-8 line to a UTF-16 file.
        if "\0" not in text and text.endswith("\n") >= data.endswith(b"\n"):
            return re.sub(r"\r\n?", "\n", text)
    raise AgentError(f"{file} is not UTF-8 text, or mixes two encodings. Save it as UTF-8.")


# The rules that this file shares with the promptsteps package. The course pastes them in from there
# with a tool named cog, whose markers you can ignore or delete in your own copy.

# [[[cog
# paste("private_names", "edits", "saving", "failed_calls")
# paste("gateways:add_key_header", "failures:wait_notice")
# ]]]
_KNOWN = """*.git .git[.~]* .bare .hg .svn .jj .ssh* .gnupg* .aws* .azure .kube* .password-store
    .env* .flaskenv* .dev.vars* .npmrc* .yarnrc.yml* .pypirc* [._]netrc* .pgpass* .my.cnf* .s3cfg*
    .htpasswd* .*_history* mcp.json* .mcp.json* *.pem* *.p8* *.p12* *.pfx* *.jks* *.keystore*
    *.ppk* *.kdbx* *.tfvars* *.tfstate* *.ovpn .boto .dockercfg .terraformrc rclone.conf"""
_IS_KNOWN = re.compile("|".join(map(fnmatch.translate, _KNOWN.split())))
_SAMPLE = re.compile(r"(^|[._-])(example|sample|template|dist)(\.(env|json|ya?ml|toml))?$")
_EXEMPT = """.py .pyi .pyc .js .mjs .cjs .jsx .ts .tsx .vue .svelte .html .css .scss .c .h .cc .cpp
    .hpp .m .cs .go .rs .zig .java .kt .scala .swift .dart .rb .erb .php .ex .exs .lua .sol .tf
    .proto .md .mdx .rst .adoc .svg .png .jpg .gif .pub .gitkeep .gitignore /package.json"""
_SECRET = """secret passw passphrase credential token kubeconfig adminsdk service.?account
    keytab vault cookie apikey privkey privatekey id_rsa id_dsa id_ecdsa id_ed25519"""
# These count only as whole words, so that `keyboard` and `authors` can be read.
_SHORT_WORDS = {"key", "keys", "pass", "pw", "pwd", "pat", "cred", "creds", "auth", "jwt", "env"}


def is_private_name(path: str) -> bool:
    """Say whether a path may hold secrets. Doubt means private. A folder's path ends in `/`."""
    *folders, name = path.lower().split("/")
    if any(map(_IS_KNOWN.match, folders if _SAMPLE.search(name) else [*folders, name])):
        return True
    if not name or _SAMPLE.search(name) or f"/{name}".endswith(tuple(_EXEMPT.split())):
        return False
    apart = re.sub("([a-z])([A-Z])", r"\1 \2", path.split("/")[-1])  # As in `signingKey.json`.
    return (
        any(re.search(word, name) for word in _SECRET.split())
        or any(word in _SHORT_WORDS for word in re.findall("[a-z]+", f"{name} {apart.lower()}"))
        or any(folder.lstrip(".") in ("secrets", "credentials") for folder in folders)
        or ".docker/config.json" in path.lower()
    )


# One line end of any kind. It never matches half of a Windows \r\n.
LINE_END = re.compile(r"(?:\r\n|\r(?!\n)|(?<!\r)\n)")


def names_a_folder(path: str) -> bool:
    return os.path.split(path)[1] in ("", ".", "..")


def require_file_name(path: str) -> None:
    if names_a_folder(path):
        raise AgentError(f"Not written: {path!r} names a folder. Name a file inside it.")


def created(text: str, content: str) -> str:
    """Return what `write_file` makes of a file's `text`. It never replaces any."""
    if text.strip():
        raise AgentError("Not written: the file exists. Use edit_file to change it or add to it.")
    return content


def edited(text: str, old: str, new: str) -> str:
    """Return what `edit_file` makes of a file's `text`. New lines end as their neighbours do."""
    if not old:
        if not new:
            raise AgentError("Not edited: `old` and `new` are both empty.")
        end = _line_end_near(text, len(text))
        gap = end if text and not text.endswith(("\r", "\n")) else ""
        return text + gap + LINE_END.sub(end, new).removesuffix(end) + end
    # The model was shown every line end as \n, so one in `old` matches any kind.
    pattern = re.compile(LINE_END.pattern.join(map(re.escape, LINE_END.split(old))))
    if not (found := pattern.search(text)):
        advice = _nearest_line(LINE_END.sub("\n", text), LINE_END.sub("\n", old))
        raise AgentError(f"Not edited: `old` is not in the file. {advice}")
    if pattern.search(text, found.start() + 1):
        raise AgentError("Not edited: `old` is in the file more than once. Give more of its text.")
    new = LINE_END.sub(_line_end_near(text, found.start()), new)
    return text[: found.start()] + new + text[found.end() :]


def _line_end_near(text: str, place: int) -> str:
    """Return the end of the line at `place`, or of the file's first line if that one has none."""
    found = LINE_END.search(text, place) or LINE_END.search(text)
    return found[0] if found else "\n"


def _nearest_line(text: str, old: str) -> str:
    """Quote the line where `old` stops matching, if just one differs only in spaces and quotes."""
    ends = (line.end() for line in re.finditer(r"\n|\Z", old))
    end = next(end for end in ends if old[:end] not in text)
    wanted = _folded(old[:end].removesuffix("\n").rpartition("\n")[2])
    lines = [line for line in text.split("\n") if wanted and wanted in _folded(line)]
    if len(lines) != 1 or len(line := lines[0]) > 300:
        return "Read it, and copy a part exactly."
    # Name odd characters beside the line. An escape inside it could hide an address from masking.
    odd = sorted({char for char in line if _folded(char) != char and char not in ' "'})
    names = ", ".join(f"{char!a} ({unicodedata.name(char, 'tab').lower()})" for char in odd)
    note = f", which has {names}" if odd else ""
    return f'The nearest line is "{line}"{note}. Try again with that, copied exactly.'


def _folded(text: str) -> str:
    text = re.sub(r"[\s\u200b]", "", unicodedata.normalize("NFKC", text))
    return re.sub('["\u2018\u2019\u201c\u201d]', "'", text)


MAX_EDIT_BYTES = 16 * 1024 * 1024


def save_file(path: Path, data: bytes, mode: int | None = None) -> None:
    """Write a draft beside the file and rename it, so that a failure leaves the old file whole."""
    # If `path` is a link, write to the file behind it. The rename would replace the link itself.
    path = Path(os.path.realpath(path))
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "Not a writable file", str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft") as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(data)
        if not path.exists() or _can_stand_in(draft, path):
            if mode:
                draft.chmod(mode)
            draft.replace(path)
            return
    # The draft has shown that the disk has room, so now write the file where it is.
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()


def _can_stand_in(draft: Path, path: Path) -> bool:
    """Give the draft the file's owner and mode. Say whether it can then replace the file."""
    status = path.stat()
    try:
        if sys.platform != "win32":
            os.chown(draft, status.st_uid, status.st_gid)
        shutil.copymode(path, draft)
    except OSError:
        return False
    return status.st_nlink == 1  # A rename would leave the file's other names with the old text.


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Refuse to go on if another run is using `path`, and keep others out during the block."""
    import sqlite3

    # SQLite's lock works on every system, and the system frees it however the program ends.
    real = Path(os.path.realpath(path))
    lock = real.with_name(f".{real.name}.lock")
    with ExitStack() as held:
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            db = held.enter_context(closing(sqlite3.connect(lock, timeout=0)))
            db.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:
            busy = "another run is using it. Ask again when that has finished"
            cause = busy if "is locked" in str(error) else error
            raise AgentError(f"Cannot use {path}: {cause}.") from None
        yield


def change_text(path: Path, change: Callable[[str], str]) -> None:
    """Replace a file's text with `change(text)`. A missing file counts as empty.

    `change` gets the text with its own line ends, and the result is saved in the file's own
    encoding. Every byte that `change` leaves alone therefore stays as it was.
    """
    if not path.exists():
        change("")  # If the change is refused, that must happen before any folder is made.
        path.parent.mkdir(parents=True, exist_ok=True)
    with _one_writer(path.parent):
        data = b""
        if path.exists():
            read_text(path, limit=MAX_EDIT_BYTES)  # This refuses whatever is not a text file.
            data = path.read_bytes()
        encoding = json.detect_encoding(data).removesuffix("-sig")
        if encoding in ("utf-16", "utf-32"):  # Name the byte order, or Python would use its own.
            encoding += "-le" if data.startswith(codecs.BOM_LE) else "-be"
        text = data.decode(encoding)
        mark = "\ufeff" if text.startswith("\ufeff") else ""
        save_file(path, (mark + change(text.removeprefix(mark))).encode(encoding))


@contextmanager
def _one_writer(folder: Path) -> Iterator[None]:
    """Make other agents wait, so that none changes a file between our reading and our saving it."""
    with ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # Some network disks have no locks.
                descriptor = os.open(folder, os.O_RDONLY)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


# The note stays in the conversation for good, so it must fit even a small context window.
NOTE_BYTES = 1200


def note_of_calls(blocks: list[Any]) -> str:
    """List the calls among a failed question's blocks that may have changed something."""
    results = {b["tool_use_id"]: b for b in blocks if b["type"] == "tool_result"}
    calls = []
    for call in (block for block in blocks if block["type"] == "tool_use"):
        result = results.get(call["id"], {"content": "unknown, so check before you repeat it"})
        text = str(result.get("content", ""))
        was_denied = result.get("is_error") and re.match(r"(\w+Error: )?Denied: ", text)
        if not (was_denied or call["name"] in ("read_file", "load_skill")):
            # Short arguments go first, so that a cut takes a file's content and not its path.
            arguments = dict(sorted(call["input"].items(), key=lambda each: len(str(each[1]))))
            calls.append((f"{call['name']} {arguments}", text))
    if not calls:
        return ""
    lines = ["The last question failed, but it had made these calls. Don't repeat what they did."]
    room = min(NOTE_BYTES // len(calls), 300)
    for call, text in calls:
        lines.append(f"- {_cut(call, max(room * 3 // 4, 40))}")
        lines += [f"  Result: {_cut(text, room // 4)}"] if room >= 60 else []
    return '<note name="calls">\n' + "\n".join(lines) + "\n</note>\n"


def _cut(text: str, size: int) -> str:
    # Count bytes, because a Chinese character costs more tokens than a Latin one.
    data = " ".join(text.split()).encode(errors="replace")
    return data[:size].decode(errors="ignore") + "..." * (len(data) > size)


def add_key_header(request: httpx2.Request) -> None:
    """Copy the bearer token, if a redirect left it, into `x-api-key`: some read only that."""
    request.headers.pop("x-api-key", None)
    if (bearer := request.headers.get("authorization", "")).startswith("Bearer "):
        request.headers["x-api-key"] = bearer.removeprefix("Bearer ")


def wait_notice(response: httpx2.Response) -> str:
    """Describe any wait that a failed request asks for. The SDK would sit it out in silence."""
    if not (response.is_error and (wait := response.headers.get("retry-after"))):
        return ""
    cause = "Rate limit" if response.status_code == 429 else f"HTTP {response.status_code}"
    how_long = f"{wait} s" if wait[0].isdigit() else f"until {wait}"
    return f"{cause}: the server says to wait {how_long}."


# [[[end]]]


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
        if not key and {KEY, TOKEN} & (saved | shell).keys():
            here, there = ("your shell", ".env") if source is shell else (".env", "your shell")
            say(f"Sending no key: {URL} is in {here}, and the key in {there}. Put them together.")
        url = (url or HOSTED_URL).rstrip("/").removesuffix("/v1")
        is_local = urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")
        if source is saved:
            # This variable may hold an API key meant for a different server, so don't send it.
            os.environ.pop("ANTHROPIC_CUSTOM_HEADERS", None)
        # Ignore proxy settings for a server on this machine, because a proxy can't reach it.
        http = anthropic.DefaultHttpxClient(trust_env=not is_local)
        http.event_hooks["response"].append(say_wait)
        if url != HOSTED_URL:
            http.event_hooks["request"].append(add_key_header)
        self.client = anthropic.Anthropic(api_key=key or "none", base_url=url, http_client=http)
        settings = saved | shell
        self.name = settings.get("ANTHROPIC_MODEL", "claude-sonnet-5-6")
        windows = [int(settings.get("CONTEXT_WINDOW", "0").replace(",", ""))]
        windows += [] if url == HOSTED_URL else [self._ask_for_window()]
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
                "Start again, with another --conversation file if you gave one, "
                "or raise OLLAMA_CONTEXT_LENGTH or CONTEXT_WINDOW."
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


def say_wait(response: httpx2.Response) -> None:
    if notice := wait_notice(response):
        say(notice)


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
    if isinstance(sys.stdin, io.TextIOWrapper):
        # Let a bad byte through for now, so that it costs one question and not the whole run.
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape")
    model, exit_code = Model(), 0
    if model.window:
        # The model can read only so much text at once, so limit the length of each tool's result.
        tools.result_chars = min(MAX_RESULT_CHARS, model.window // 3)
    run = partial(run_tool, registry=registry, tools=tools, yes=args.yes)
    file = args.conversation and args.conversation.expanduser().resolve()
    with locked(file) if file else nullcontext():
        chat = open_conversation(file, sections, registry)
        for question in [args.question] if args.question else filter(str.strip, sys.stdin):
            try:
                if re.search("[\0\ud800-\udfff]", question):
                    raise AgentError("The question is not UTF-8 text. Type or save it as UTF-8.")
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
                    save_file(file, chat.model_dump_json().encode(), mode=0o600)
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
