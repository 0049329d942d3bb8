"""The commands `practice`, `check`, `hint` and `solution`."""

import sys
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from promptsteps.support.output import escape
from promptsteps.support.settings import practice_folder
from promptsteps.tooling.tutor import course, grading
from promptsteps.tooling.tutor import practice as folders

WATCH_SECONDS = 0.3
SCRIPTED = "The model's replies in a check are scripted. Run the file itself to ask a real model."


def practice(args: Namespace) -> None:
    folder = practice_folder(args.folder) if args.folder.is_dir() else None
    folder = folder or args.folder
    if args.reset:
        name, kept = folders.reset(folder, args.reset)
        _print(f"{name} is as it was given." + (f" Yours is now {kept.name}." if kept else ""))
    elif args.upgrade:
        for old in folders.upgrade(folder):
            backup = old.relative_to(folder).as_posix()
            _print(f"Replaced {backup.rsplit('.', 2)[0]}. Any edits of yours are in {backup}")
        _print(f"The scripts, the examples and agent.py in {folder} are up to date.")
    elif added := folders.make(folder):
        what = "1 file" if len(added) == 1 else f"{len(added)} files"
        _print(f"Added {what} to {folder}. Go there, and run `promptsteps check`.")
    else:
        _print(f"{folder} lacks nothing, and nothing was changed.")
    _say_if_outdated(folder)


def hint(args: Namespace) -> None:
    if args.name:
        _print(course.hint(course.find(args.name)))
        return
    name = _first_undone(folders.find() / "exercises")
    _print(f"For exercises/{name}.py: {course.hint(name)}" if name else "Every exercise passes.")


def solution(args: Namespace) -> None:
    print(course.solved(course.find(args.name)), end="")


def check(args: Namespace) -> None:
    names = course.NAMES if args.name is None else [course.find(args.name)]
    _say_if_outdated(folders.find())
    folder = folders.find() / "exercises"
    files = {name: folder / f"{name}.py" for name in names}
    faults: dict[str, str] = {}
    checked: dict[str, bytes | None] = {}
    while True:
        saved = {name: _content(file) for name, file in files.items()}
        if changed := [
            name for name in names if name not in checked or checked[name] != saved[name]
        ]:
            with ThreadPoolExecutor(2) as pool:
                found = pool.map(lambda name: _fault(name, files[name], len(names) > 1), changed)
                faults |= zip(changed, found, strict=True)
            checked = saved
            _report(faults, folder)
            if not (args.watch and any(faults.values())):
                sys.exit(int(any(faults.values())))
            _print("Waiting for you to save. Ctrl-C leaves.\n")
        time.sleep(WATCH_SECONDS)


def _say_if_outdated(folder: Path) -> None:
    if folders.needs_upgrade(folder):
        _print(
            f"The lesson scripts in {folder} are from another release, and may not run. "
            "To renew them, run this there: promptsteps practice . --upgrade\n"
        )


def _content(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except OSError:  # Some editors save by deleting first.
        return None


def _fault(name: str, file: Path, skim: bool) -> str:
    """Say what is wrong with a file. `skim` saves time by not running one that is untouched."""
    if not file.exists():
        return "The file is missing. `promptsteps practice .` brings it back."
    if skim and _content(file) == course.given(name).encode():
        return "You have not started on it."
    return grading.fault(name, file)


def _first_undone(folder: Path, passed: str = "") -> str:
    others = (name for name in course.NAMES if name != passed)
    return next((name for name in others if _fault(name, folder / f"{name}.py", skim=True)), "")


def _report(faults: dict[str, str], folder: Path) -> None:
    failing = [name for name, fault in faults.items() if fault]
    if len(faults) > 1:
        core = [name for name in faults if name < "s04"]
        for part, names in {"core": core, "optional": list(faults)[len(core) :]}.items():
            for name in names:
                _print(f"  {'to do' if faults[name] else 'done '}  {name}")
            passed = sum(not faults[name] for name in names)
            _print(f"{passed} of {len(names)} {part} exercises pass.\n")
        if failing and failing[0] >= "s04":
            _print("You have finished the core, s01 to s03. The rest are optional.\n")
    if failing:
        name = failing[0]
        _print(
            f"exercises/{name}.py does not pass yet. The first thing to fix:\n\n{faults[name]}\n"
        )
        _print(f"The top of the file says what to do. For a hint: promptsteps hint {name}")
    elif len(faults) == 1:
        [name] = faults
        _print(f"exercises/{name}.py passes. Compare with: promptsteps solution {name}")
        if undone := _first_undone(folder, passed=name):
            _print(f"Next: exercises/{undone}.py")
    _print(SCRIPTED)


def _print(text: str) -> None:
    print(escape(text), flush=True)
