"""A folder that belongs to the learner. Nothing in it is ever overwritten."""

import hashlib
import os
from itertools import count
from pathlib import Path

from promptsteps.support.errors import InputError
from promptsteps.support.saving import save_file
from promptsteps.support.settings import PRACTICE_MARK, practice_folder
from promptsteps.tooling.tutor import course

SHOP = ["*.md", "*.txt", "*.toml", "*.py", "skills/*/*"]


def course_files() -> dict[str, bytes]:
    """Return the files that a release may outdate: the scripts, the examples and agent.py."""
    paths = {f"agents/{script.name}": script for script in course.lessons()}
    examples = [*course.PUBLIC.glob("examples/*.*"), *course.PUBLIC.glob("examples/[!_.]*/*.*")]
    paths |= {path.relative_to(course.PUBLIC).as_posix(): path for path in examples}
    paths["agent.py"] = course.PUBLIC / "agent.py"
    return {name: path.read_bytes() for name, path in sorted(paths.items())}


def originals() -> dict[str, bytes]:
    shop = course.PUBLIC / "code"
    paths = [path for pattern in SHOP for path in shop.glob(pattern)]
    files = {path.relative_to(shop).as_posix(): path.read_bytes() for path in paths}
    files |= {f"exercises/{name}.py": course.given(name).encode() for name in course.NAMES}
    mark = f"This file marks a practice folder.\ncourse: {_course_version()}\n"
    return files | course_files() | {PRACTICE_MARK: mark.encode()}


def make(folder: Path) -> list[str]:
    """Add each file that is missing, and return their names."""
    own = [p.name for p in folder.glob("[!.]*") if p.name != "venv" and p.suffix != ".whl"]
    if own and not (folder / PRACTICE_MARK).exists():
        raise InputError(
            f"{folder} holds files of another project, such as {min(own)}, and the tea shop's "
            "rules would mix with them. Name a new or empty folder."
        )
    added = []
    for name, content in sorted(originals().items()):
        if not os.path.lexists(folder / name):
            _create(folder / name, content)
            added.append(name)
    return added


def reset(folder: Path, typed: str) -> tuple[str, Path | None]:
    """Bring one file back. Return its name, and where the learner's version now is."""
    _require_mark(folder, "--reset")
    files, wanted = originals(), Path(typed.replace("\\", "/")).name
    names = [name for name in files if wanted in (Path(name).name, Path(name).stem)]
    if len(names) != 1:
        raise InputError(f"{typed} is not a file that the course gave you, so it has no original.")
    return names[0], _renew(folder / names[0], files[names[0]])


def upgrade(folder: Path) -> list[Path]:
    """Renew the course's own files, and return where each one that differed now is."""
    _require_mark(folder, "--upgrade")
    kept = [_renew(folder / name, content) for name, content in course_files().items()]
    _create(folder / PRACTICE_MARK, originals()[PRACTICE_MARK])  # Last, in case the others fail.
    return [path for path in kept if path]


def needs_upgrade(folder: Path) -> bool:
    """Say whether another release made the folder. A learner's own edits don't count."""
    mark = folder / PRACTICE_MARK
    return not (mark.is_file() and _course_version().encode() in mark.read_bytes())


def find() -> Path:
    if folder := practice_folder(Path.cwd()):
        return folder
    raise InputError(
        "This is not a practice folder. Go to yours, or run `promptsteps practice DIR`."
    )


def _course_version() -> str:
    # Git on Windows may give the same release other line ends.
    return hashlib.sha256(b"".join(course_files().values()).replace(b"\r", b"")).hexdigest()[:12]


def _require_mark(folder: Path, option: str) -> None:
    if not (folder / PRACTICE_MARK).exists():
        raise InputError(f"{folder} is not a practice folder. Leave out {option} to make it one.")


def _renew(path: Path, content: bytes) -> Path | None:
    """Give a file this content. If it held another, keep that as a backup and return its path."""
    if path.is_file() and path.read_bytes() == content:
        return None
    kept = None
    if os.path.lexists(path):
        spare = (path.with_name(f"{path.name}.{n}.bak") for n in count(1))
        try:
            kept = path.rename(next(each for each in spare if not os.path.lexists(each)))
        except OSError as error:
            raise InputError(f"Cannot rename {path}: {error.strerror}.") from None
    _create(path, content)
    return kept


def _create(path: Path, content: bytes) -> None:
    try:
        save_file(path, content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
