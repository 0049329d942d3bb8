"""The bodies of the four tools. The model reads their docstrings."""

import os
from collections.abc import Mapping
from pathlib import Path

from promptsteps.files import MAX_FILE_BYTES, confine, confine_reading, locate, read_text
from promptsteps.keys import hide_keys
from promptsteps.saving import one_writer, replace_once, save_text
from promptsteps.tools import seen
from promptsteps.tools.process import run_command
from promptsteps.tools.results import MAX_RESULT_CHARS, clip, page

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
        if file.is_file() and file.stat().st_size > MAX_FILE_BYTES:  # Too large to hold whole.
            return page(hide_keys(read_text(file, 2 * MAX_RESULT_CHARS, offset)), offset)[0]
        return seen.show(self._readings, str(file), read_text(file), offset) or _EMPTY

    def write_file(self, path: str, content: str) -> str:
        """Create or replace a text file in the workspace."""
        file = confine(locate(path, self.workspace), self.workspace)
        with one_writer(file):
            old = read_text(file) if file.exists() else ""
            seen.require_whole(self._readings, str(file), old)
            content = "" if content == _EMPTY and not old else content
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
        return seen.current.get(self._own_readings)


def with_real_path(arguments: Mapping[str, object], workspace: Path) -> dict[str, object]:
    """Put the real file in place of a `path` that is a link, so that the user approves that one."""
    if not isinstance(path := arguments.get("path"), str) or "\0" in path:
        return dict(arguments)
    real = Path(os.path.realpath(locate(path, workspace)))
    name = real.relative_to(workspace).as_posix() if real.is_relative_to(workspace) else str(real)
    return {**arguments, "path": f"./{name}" if name.startswith(("~", "$")) else name}
