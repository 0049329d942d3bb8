"""An agent in one file. Install anthropic and python-dotenv, and put a key in .env."""

import argparse
import io
import json
import os
import platform
import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from anthropic import Anthropic, AnthropicError, DefaultHttpxClient
from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam, ToolUseBlock
from dotenv import dotenv_values
from pydantic import TypeAdapter, validate_call

IDENTITY = "You are a coding assistant. Answer briefly."
KEY, URL = "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"
MAX_STEPS = 20
MAX_RESULT = 30_000  # Characters.
Tools = dict[str, Any]  # Each function, under its name.


class ContextBuilder:
    def __init__(self, workspace: Path, tools: Tools) -> None:
        self.workspace, self.tools = workspace, tools

    def build_system_prompt(self) -> str:
        hint = f"Tools you can call: {', '.join(self.tools)}." if self.tools else ""
        sections = [IDENTITY, self._runtime_context(), self._load_workspace_memory(), hint]
        return "\n\n---\n\n".join(section for section in sections if section)

    def _runtime_context(self) -> str:
        return (
            "## Runtime Context\n\n"
            f"Current time: {datetime.now().astimezone():%A %Y-%m-%d %H:%M (UTC%z)}\n"
            f"Operating system: {platform.system()} {platform.machine()}\n"
            f"Workspace folder: {self.workspace}"
        )

    def _load_workspace_memory(self) -> str:
        for name in ["AGENTS.md", "CLAUDE.md"]:
            file = inside(self.workspace, name)
            if file.exists() and (text := read_text(file).rstrip().lstrip("\n")):
                return f"## Workspace Memory\n\n{text}"
        return ""


def read_text(file: Path) -> str:
    data = file.read_bytes()  # Windows PowerShell saves UTF-16.
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()


def inside(workspace: Path, path: str) -> Path:
    file = (workspace / path).resolve()
    if not file.is_relative_to(workspace) or re.search(r"^\.env|\.env$", file.name.lower()):
        raise PermissionError(f"{path} is outside the workspace, or may hold secrets.")
    return file


def make_tools(workspace: Path, yes: bool) -> Tools:
    def approve(action: str) -> None:
        if sys.platform != "win32" and sys.stdin.isatty():
            import termios

            termios.tcflush(sys.stdin, termios.TCIFLUSH)  # An early `y` is not about this call.
        if not (yes or (sys.stdin.isatty() and input(f"Allow {action}? [y/N] ") in ("y", "yes"))):
            raise PermissionError("The user did not approve this call.")

    def read_file(path: str) -> str:
        """Read a text file in the workspace."""
        return inside(workspace, path).read_bytes().decode()  # Line ends stay as they are.

    def write_file(path: str, content: str) -> str:
        """Create or replace a text file in the workspace."""
        file = inside(workspace, path)
        if file.exists() and len(read_file(path)) > MAX_RESULT:
            raise ValueError(f"{path} is too long to read whole, so it can't be replaced.")
        approve(f"writing {content!r} to {path!r}")
        file.parent.mkdir(parents=True, exist_ok=True)
        return f"Wrote {file.write_bytes(content.encode())} bytes to {path}."

    def edit_file(path: str, old: str, new: str) -> str:
        """Replace the one place in a file that has the exact text `old` with `new`."""
        approve(f"replacing {old!r} with {new!r} in {path!r}")
        text = read_file(path)
        if not old or text.count(old) != 1:
            raise ValueError(f"`old` is in {path} {text.count(old)} times, and must be there once.")
        inside(workspace, path).write_bytes(text.replace(old, new).encode())
        return f"Edited {path}."

    def shell(command: str) -> str:
        """Run a shell command in the workspace and return what it prints."""
        approve(f"running {command!r}")
        env = {k: v for k, v in os.environ.items() if not k.startswith("ANTHROPIC_")}
        done = subprocess.run(
            command, shell=True, cwd=workspace, env=env, input=b"", capture_output=True, timeout=60
        )
        output = (done.stdout + done.stderr).decode(errors="replace")
        return f"[exit code {done.returncode}]\n{output}"

    return {tool.__name__: tool for tool in (read_file, write_file, edit_file, shell)}


def run_tool(call: ToolUseBlock, tools: Tools) -> ToolResultBlockParam:
    print(f"> {call.name!r} {call.input!r:.200}", file=sys.stderr)
    try:
        tool = validate_call(tools[call.name])  # Checks arguments against type hints.
        text, failed = str(tool(**call.input)) or "(empty)", False
    except Exception as error:  # The model reads what went wrong, and can try another way.
        text, failed = f"{type(error).__name__}: {error}", True
    if len(text) > MAX_RESULT:
        text = f"{text[:MAX_RESULT]}\n[The rest was cut.]"
    return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed}


def agent_loop(query: str, system: str, tools: Tools) -> str:
    client, model = connect()
    schemas: list[ToolParam] = [
        {"name": name, "description": f.__doc__ or "", "input_schema": TypeAdapter(f).json_schema()}
        for name, f in tools.items()
    ]
    messages: list[MessageParam] = [{"role": "user", "content": query}]
    for _ in range(MAX_STEPS):
        response = client.messages.create(
            model=model, max_tokens=16_000, system=system, tools=schemas, messages=messages
        )
        if response.stop_reason not in ("tool_use", "end_turn"):  # Cut off, or refused.
            sys.exit(f"error: The model stopped early ({response.stop_reason}).")
        content = [b for b in response.content or [] if b.type != "text" or b.text.strip()]
        calls = [block for block in content if block.type == "tool_use"]
        if not calls:
            return "".join(block.text for block in content if block.type == "text")
        messages.append({"role": "assistant", "content": content})
        messages.append({"role": "user", "content": [run_tool(call, tools) for call in calls]})
    sys.exit(f"error: No answer after {MAX_STEPS} model calls.")


def connect() -> tuple[Anthropic, str]:
    file = Path(__file__).with_name(".env")
    saved = dotenv_values(stream=io.StringIO(read_text(file) if file.exists() else ""))
    shell = {name: value for name, value in os.environ.items() if value}
    if token := shell.get("ANTHROPIC_AUTH_TOKEN"):
        shell.setdefault(KEY, token)
    if any(name in shell and saved.get(name) for name in (KEY, URL)):
        saved = {}  # These are two set-ups. Mixing them could send a key to the other's server.
    settings = saved | shell
    key, url = settings.get(KEY), settings.get(URL)
    if not (key or url):
        sys.exit(f"error: Put {KEY} in {file}, or the lines that `promptsteps model start` prints.")
    url = (url or "https://api.anthropic.com").rstrip("/").removesuffix("/v1")  # The SDK adds /v1.
    is_local = urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")
    http_client = DefaultHttpxClient(trust_env=not is_local)  # A proxy can't reach this machine.
    model = settings.get("ANTHROPIC_MODEL") or "claude-sonnet-5-6"
    return Anthropic(api_key=key or "none", base_url=url, http_client=http_client), model


def show(text: str) -> None:
    """Print as UTF-8, without the control characters that a terminal would obey."""
    sys.stdout.buffer.write(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", f"{text}\n").encode())
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description="Ask an agent about a folder.")
    parser.add_argument("question", nargs="?", help="default: one a line, from stdin")
    parser.add_argument("--workspace", type=Path, default=".")
    parser.add_argument("--show-prompt", action="store_true")
    parser.add_argument("--yes", action="store_true", help="approve writes and commands")
    args = parser.parse_args()
    workspace = args.workspace.resolve(strict=True)
    tools = make_tools(workspace, args.yes)
    context = ContextBuilder(workspace, tools)
    if args.show_prompt:
        show(context.build_system_prompt())
    else:
        for query in [args.question] if args.question else filter(str.strip, sys.stdin):
            show(agent_loop(query, context.build_system_prompt(), tools))


if __name__ == "__main__":
    try:
        main()
    except (AnthropicError, OSError, UnicodeError) as error:
        sys.exit(f"error: {error}")
