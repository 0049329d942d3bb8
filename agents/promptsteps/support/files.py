"""Finding and reading a user's text files."""

import io
import json
import os
import re
import stat
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from promptsteps.support.errors import InputError
from promptsteps.support.privacy import could_be_documentation, home_folder, is_private

T = TypeVar("T")

MAX_FILE_BYTES = 1024 * 1024
SKILL_FOLDERS = ("skills", ".agents/skills", ".claude/skills")  # In order of precedence.


def read_text(
    path: Path, head: int | None = None, start: int = 0, limit: int = MAX_FILE_BYTES
) -> str:
    """Return a file of up to `limit` bytes, or `head` characters from `start` in any file."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe, socket or device"
            raise InputError(f"{path} is {kind}, not a text file.")
        if head is None and status.st_size > limit:
            raise InputError(f"{path} is over the limit of {limit >> 20} MiB. Shorten it.")
        with path.open("rb") as file:
            reader = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)))
            while start > 0 and (skipped := reader.read(min(start, 65536))):
                start -= len(skipped)
            text = reader.read(head)
        if "\0" in text or (reader.encoding.startswith("utf-16") and _has_utf8_added(text)):
            raise UnicodeError
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text, or mixes two encodings. Save it as UTF-8."
        ) from None
    except OSError as error:
        broken = isinstance(error, FileNotFoundError) and path.is_symlink()
        cause = "it is a broken link" if broken else error.strerror
        raise InputError(f"Cannot read {path}: {cause}.") from None
    return text


def _has_utf8_added(text: str) -> bool:
    """Spot a line that `echo >>` added to a UTF-16 file. Each two bytes became one character."""
    line_end = re.search("[\u2020-\uffff]{2}[\u0a00-\u0aff]", text)
    return bool(line_end or re.search(rb"[a-z]{2,} [a-z]{2,} [a-z]{2}", text.encode("utf-16-le")))


def locate(path: str, workspace: Path) -> Path:
    """Return the file that a tool call means. On every system, memory.md means MEMORY.md."""
    # `~/notes` means the home folder, as in a shell, and never a new folder that is named `~`.
    file = workspace / os.path.expanduser(re.sub(r"^\$(HOME|\{HOME\})(?=/)", "~", path))
    return file if os.path.lexists(file) else find_file(file.parent, file.name) or file


def confine(path: Path, root: Path) -> Path:
    """Return where `path` really leads, unless that is outside `root` or private."""
    real, root = Path(os.path.realpath(path)), root.resolve()
    if not real.is_relative_to(root):
        raise InputError(f"{path} leads outside {root}. Only files inside it are used.")
    for each in (real, Path(os.path.normpath(path))):  # A link's own name counts too.
        if each.is_relative_to(root) and is_private(each, root):
            name = each.relative_to(root).as_posix()
            raise InputError(
                f"{path} is private: by its name, {name} may hold secrets. "
                "Only an approved command can read it."
            )
    return real


def confine_reading(path: Path, workspace: Path) -> Path:
    """As `confine`, but a skill's own files may be read wherever in the project the skill is."""
    if not Path(os.path.realpath(path)).is_relative_to(workspace):
        folders = folders_down_to(workspace)
        homes = [folder / name for folder in folders for name in SKILL_FOLDERS]
        for skill in Path(os.path.normpath(path)).parents:
            if any(home in skill.parents for home in homes) and find_file(skill, "SKILL.md"):
                return confine(path, confine(skill, folders[0]))
    return confine(path, workspace)


def project_root(workspace: Path) -> Path:
    """Return the nearest folder that holds `.git`, or else the workspace itself.

    Some people keep their home folder in git. That is not a project, and nor is a folder above it.
    """
    workspace, home = workspace.resolve(), home_folder()
    folders = (f for f in (workspace, *workspace.parents) if not home.is_relative_to(f))
    return next((folder for folder in folders if os.path.lexists(folder / ".git")), workspace)


def folders_down_to(workspace: Path) -> list[Path]:
    """Return the project's root, the workspace and each folder between them, root first."""
    root = project_root(workspace)
    return [f for f in (*reversed(workspace.parents), workspace) if f.is_relative_to(root)]


def find_file(folder: Path, name: str) -> Path | None:
    """Find `name` in any letter case. The exact spelling wins."""
    folder, name = (folder / name).parent, Path(name).name  # `name` may have folders in it.
    try:
        entries = os.listdir(folder) if folder.is_dir() else []
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from None
    matches = [entry for entry in entries if entry.lower() == name.lower()]
    return folder / (name if name in matches else min(matches)) if matches else None


def files_below(top: Path, onerror: Callable[[OSError], None] | None = None) -> list[Path]:
    """List the files in and below a folder. Linked folders are followed, each once."""
    files, visited = [], set()
    for folder, below, names in os.walk(top, onerror=onerror, followlinks=True):
        if os.path.realpath(folder) in visited:
            below.clear()
        else:
            visited.add(os.path.realpath(folder))
            files += [Path(folder, name) for name in names]
    return sorted(files)


def follow(path: Path, root: Path, prefix: str = "") -> Path:
    """Follow files that hold only another's name, which is how git saves a link on Windows."""
    seen = []
    while (real := confine(path, root)) not in seen:
        seen.append(real)
        if real.is_file() and not could_be_documentation(real):
            raise InputError(
                f"{path} would put {real.name} in the prompt, and only documentation goes there, "
                "such as a .md or .txt file."
            )
        name = read_text(path, head=300).strip().removeprefix(prefix)
        target = real.parent / name
        if not (re.fullmatch(r".+\.md[cx]?", name, re.IGNORECASE) and os.path.isfile(target)):
            return path
        path = target
    raise InputError(f"{seen[0]} only names another file, and the names go in a circle.")


def read_instructions(path: Path, root: Path) -> str:
    """Return the text of a file that goes into a prompt; a blank file gives an empty string."""
    return read_text(follow(path, root)).rstrip().lstrip("\n")


def read_toml(path: Path, shape: type[T]) -> T:
    """Read a TOML file into `shape`. An error names the file, and the entry that is wrong."""
    import tomllib

    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(shape).validate_python(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = " ".join(str(p + 1) if isinstance(p, int) else p for p in first["loc"])
        raise InputError(f"{path}: {where}: {first['msg']}.") from None
