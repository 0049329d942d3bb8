"""The bodies of the three tools. The model reads their docstrings."""

import errno
import os
import shutil
import tempfile
from pathlib import Path

from promptsteps.files import confine, read_text
from promptsteps.tools.process import run_command

MAX_RESULT_CHARS = 30_000
MAX_COMMAND_SECONDS = 60
CUT_MARKER = f"\n[Cut: a tool result holds at most {MAX_RESULT_CHARS:,} characters.]"


def clip(text: str) -> str:
    """Keep a tool result within its limit, marker included."""
    if len(text) <= MAX_RESULT_CHARS:
        return text
    return text[: MAX_RESULT_CHARS - len(CUT_MARKER)] + CUT_MARKER


class Tools:
    """Tools for one workspace. None of them asks for approval, and `shell` can leave the folder."""

    def __init__(self, workspace: Path | str) -> None:
        self.workspace = Path(workspace).resolve()

    def read_file(self, path: str) -> str:
        """Read a text file in the workspace."""
        file = confine(self.workspace / path, self.workspace)
        return clip(read_text(file, head=MAX_RESULT_CHARS + 1)) or "(empty file)"

    def write_file(self, path: str, content: str) -> str:
        """Create or replace a text file in the workspace."""
        file = confine(self.workspace / path, self.workspace)
        if file.exists() and not (file.is_file() and os.access(file, os.W_OK)):
            raise PermissionError(errno.EACCES, "Not a writable file", path)
        file.parent.mkdir(parents=True, exist_ok=True)
        # Write beside the file and rename, so that a failure leaves the old text whole.
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, file.name)
            draft.write_bytes(content.encode())
            if file.exists():
                shutil.copymode(file, draft)
            draft.replace(file)
        return f"Wrote {len(content)} characters to {path}."

    def shell(self, command: str) -> str:
        """Run a shell command in the workspace and return what it prints."""
        # A character takes up to four bytes: keep enough to see that the limit was passed.
        keep_bytes = 4 * (MAX_RESULT_CHARS + 1)
        code, output = run_command(command, self.workspace, MAX_COMMAND_SECONDS, keep_bytes)
        if code is None:
            raise TimeoutError(f"Timed out, and killed after {MAX_COMMAND_SECONDS} s.\n{output}")
        return clip(f"[exit code {code}]\n{output}" if code else output or "(no output)")
