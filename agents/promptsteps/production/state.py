"""The state folder, which holds the audit log and the databases."""

import sqlite3
from pathlib import Path

from promptsteps.support.errors import InputError, UnavailableError, require


def state_folder() -> Path:
    require("tracing", "platformdirs")
    from platformdirs import user_state_path

    return user_state_path("promptsteps")


def open_database(path: Path, schema: str) -> sqlite3.Connection:
    """Open or create a database that only its owner can read. Use it in one thread at a time."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        db = sqlite3.connect(path, check_same_thread=False)
        db.executescript(f"PRAGMA journal_mode = WAL; {schema}")
    except (OSError, sqlite3.OperationalError) as error:
        raise UnavailableError(f"Cannot open {path}: {error}.") from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} is damaged: {error}. Restore it, or move it aside.") from error
    return db
