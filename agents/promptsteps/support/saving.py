"""Writing a file without losing any of it. cog pastes this file's code into public/agent.py."""

import codecs
import errno
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from promptsteps.support.errors import InputError
from promptsteps.support.files import read_text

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
            raise InputError(f"Cannot use {path}: {cause}.") from None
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
