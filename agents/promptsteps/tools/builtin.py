"""The bodies of the three tools. The model reads their docstrings."""

import errno
import os
import shutil
import tempfile
from pathlib import Path

from promptsteps.errors import InputError
from promptsteps.files import MAX_FILE_BYTES, confine, confine_reading, read_text
from promptsteps.tools.process import run_command
from promptsteps.tools.results import MAX_RESULT_CHARS, clip, page
from promptsteps.tools.saving import as_read, encode_like, refuse_if_cut

MAX_COMMAND_SECONDS = 60
_EMPTY = "(empty file)"


class Tools:
    """Tools for one workspace. None of them asks for approval, and `shell` can leave the folder."""

    def __init__(self, workspace: Path | str) -> None:
        self.workspace = Path(workspace).resolve()

    def read_file(self, path: str, offset: int = 0) -> str:
        """Read a text file in the workspace."""
        file = confine_reading(self.workspace / path, self.workspace)
        return page(read_text(file, MAX_RESULT_CHARS + 1, offset), offset) or _EMPTY

    def write_file(self, path: str, content: str) -> str:
        """Create or replace a text file in the workspace."""
        file = confine(self.workspace / path, self.workspace)
        if file.exists() and not (file.is_file() and os.access(file, os.W_OK)):
            raise PermissionError(errno.EACCES, "Not a writable file", path)
        if file.exists() and file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"Not written: {path} is over 1 MiB. Edit or delete it with shell.")
        saved = file.read_bytes() if file.exists() else b""
        old = as_read(saved)
        if content == _EMPTY and not old:
            content = ""
        refuse_if_cut(old, content.replace("\r\n", "\n"))
        file.parent.mkdir(parents=True, exist_ok=True)
        # Write beside the file and rename, so that a failure leaves the old text whole.
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, file.name)
            draft.write_bytes(encode_like(saved, content))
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
