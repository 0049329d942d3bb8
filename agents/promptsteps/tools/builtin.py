"""The bodies of the four tools. The model reads their docstrings."""

import errno
import os
import re
import shutil
import tempfile
from pathlib import Path

from promptsteps.files import MAX_FILE_BYTES, confine, confine_reading, locate, read_text
from promptsteps.tools import seen
from promptsteps.tools.process import run_command
from promptsteps.tools.results import MAX_RESULT_CHARS, PAGE_CHARS, clip, page
from promptsteps.tools.saving import encode_like, replace_once

MAX_COMMAND_SECONDS = 60
MAX_EDIT_BYTES = 16 * MAX_FILE_BYTES
_EMPTY = "(empty file)"


class Tools:
    """Tools for one workspace. None of them asks for approval, and `shell` can leave the folder."""

    def __init__(self, workspace: Path | str) -> None:
        self.workspace = Path(workspace).resolve()
        self._own_readings: seen.Readings = {}  # For calls from outside any conversation.

    def read_file(self, path: str, offset: int = 0) -> str:
        """Read a text file in the workspace."""
        file = confine_reading(locate(path, self.workspace), self.workspace)
        if file.is_file() and file.stat().st_size > MAX_FILE_BYTES:  # Too large to be replaced.
            return page(read_text(file, MAX_RESULT_CHARS + 1, offset), offset)
        text = read_text(file)
        result = page(text[offset:], offset)
        end = len(text) if result == text[offset:] else offset + PAGE_CHARS
        seen.record(self._readings, str(file), text, offset, end)
        return result or _EMPTY

    def write_file(self, path: str, content: str) -> str:
        """Create or replace a text file in the workspace."""
        file = confine(locate(path, self.workspace), self.workspace)
        _require_writable(file)
        old = read_text(file) if file.exists() else ""
        seen.require_whole(self._readings, str(file), old)
        if content == _EMPTY and not old:
            content = ""
        self._save(file, content, seen_whole=True)
        return f"Wrote {len(content)} characters to {path}."

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace the one place in a file that has the exact text `old` with `new`."""
        file = confine(locate(path, self.workspace), self.workspace)
        text = read_text(file, limit=MAX_EDIT_BYTES)
        seen_whole = seen.is_whole(self._readings, str(file), text)
        self._save(file, replace_once(text, old, new), seen_whole)
        return f"Edited {path}."

    def shell(self, command: str) -> str:
        """Run a shell command in the workspace and return what it prints."""
        # A character takes up to four bytes: keep enough to see that the limit was passed.
        keep_bytes = 4 * (MAX_RESULT_CHARS + 1)
        code, output = run_command(command, self.workspace, MAX_COMMAND_SECONDS, keep_bytes)
        if code is None:
            raise TimeoutError(f"Timed out, and killed after {MAX_COMMAND_SECONDS} s.\n{output}")
        return clip(f"[exit code {code}]\n{output}" if code else output or "(no output)")

    @property
    def _readings(self) -> seen.Readings:
        return seen.current.get(self._own_readings)

    def _save(self, file: Path, text: str, seen_whole: bool) -> None:
        _save(file, text)
        if seen_whole:  # The model knows what it wrote, so it needn't read the file again.
            text = re.sub(r"\r\n?", "\n", text)
            seen.record(self._readings, str(file), text, 0, len(text))


def _require_writable(file: Path) -> None:
    if file.exists() and not (file.is_file() and os.access(file, os.W_OK)):
        raise PermissionError(errno.EACCES, "Not a writable file", str(file))


def _save(file: Path, text: str) -> None:
    _require_writable(file)
    saved = file.read_bytes() if file.exists() else b""
    file.parent.mkdir(parents=True, exist_ok=True)
    # Write beside the file and rename, so that a failure leaves the old text whole.
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, file.name)
        draft.write_bytes(encode_like(saved, text))
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
