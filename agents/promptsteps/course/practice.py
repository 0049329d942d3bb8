"""A folder that belongs to the learner. Nothing in it is ever overwritten."""

import os
from itertools import count
from pathlib import Path

from promptsteps import course
from promptsteps.course import exercises
from promptsteps.errors import InputError
from promptsteps.model.settings import PRACTICE_MARK, practice_folder
from promptsteps.saving import save_file

SHOP = ["*.md", "*.txt", "*.toml", "*.py", "skills/*/*"]


def originals() -> dict[str, bytes]:
    public, shop = exercises.PUBLIC, exercises.PUBLIC / "code"
    paths = {p.relative_to(shop).as_posix(): p for pattern in SHOP for p in shop.glob(pattern)}
    paths |= {f"agents/{script.name}": script for script in course.lessons()}
    paths |= {f"examples/{path.name}": path for path in public.glob("examples/*.py")}
    files = {name: path.read_bytes() for name, path in paths.items()}
    files |= {f"exercises/{n}.py": exercises.given(n).encode() for n in exercises.NAMES}
    return files | {
        "agent.py": (public / "agent.py").read_bytes(),
        PRACTICE_MARK: b"This file marks a practice folder.\n",
    }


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
    if not (folder / PRACTICE_MARK).exists():
        raise InputError(f"{folder} is not a practice folder. Leave out --reset to make it one.")
    files, wanted = originals(), Path(typed.replace("\\", "/")).name
    names = [name for name in files if wanted in (Path(name).name, Path(name).stem)]
    if len(names) != 1:
        raise InputError(f"{typed} is not a file that the course gave you, so it has no original.")
    path, kept = folder / names[0], None
    if path.is_file() and path.read_bytes() == files[names[0]]:
        return names[0], None
    if os.path.lexists(path):
        spare = (path.with_name(f"{path.name}.{n}.bak") for n in count(1))
        kept = path.rename(next(each for each in spare if not os.path.lexists(each)))
    _create(path, files[names[0]])
    return names[0], kept


def find() -> Path:
    if folder := practice_folder(Path.cwd()):
        return folder
    raise InputError(
        "This is not a practice folder. Go to yours, or run `promptsteps practice DIR`."
    )


def _create(path: Path, content: bytes) -> None:
    try:
        save_file(path, content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
