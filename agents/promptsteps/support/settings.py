"""Settings from the shell and from `.env`, without sending one's key to the other's server."""

import io
import logging
import os
import re
import sys
from functools import cache
from pathlib import Path

from promptsteps.support import privacy
from promptsteps.support.errors import CHECKOUT, InputError
from promptsteps.support.files import read_text

log = logging.getLogger(__name__)

KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
URL = "ANTHROPIC_BASE_URL"
PAIR = (*KEYS, URL, "ANTHROPIC_CUSTOM_HEADERS")  # A header can hold a credential too.
PRACTICE_MARK = ".promptsteps"
LOCAL_SETTINGS = ("LOCAL_MODEL", "LOCAL_ADAPTER", "LOCAL_KEEP_ALIVE")
MODEL_SETTINGS = (*PAIR, *LOCAL_SETTINGS, "ANTHROPIC_MODEL", "CONTEXT_WINDOW")
# The starts of the names that are loaded. Any other variable would reach the model's commands.
COURSE_SETTINGS = (*MODEL_SETTINGS, "ANTHROPIC_", "MODEL_TIMEOUT", "REDIS_URL", "HF_", "OTEL_")


def load_settings() -> None:
    """Add the settings of `.env` to the environment."""
    # Drop blank settings. The SDK takes `NAME=` for a value, and people mean it as none.
    for name, value in list(os.environ.items()):
        if name.startswith(("ANTHROPIC_", *MODEL_SETTINGS)) and not value.strip():
            del os.environ[name]
    saved = _saved()
    privacy.known.update(
        each[name] for each in (saved, os.environ) for name in KEYS if name in each
    )
    privacy.known.update(v for n, v in saved.items() if re.search("REDIS_URL|TOKEN|HEADERS", n))
    in_file, in_shell = _pair(saved), _pair(dict(os.environ))
    if any(a and b and a != b for a, b in zip(in_file, in_shell, strict=True)):
        # The two disagree. `.env` wins only if it alone holds both a key and a URL.
        use_file = all(in_file) and not all(in_shell)
        for name in PAIR:
            (os.environ if use_file else saved).pop(name, None)
        _say_once(".env" if use_file else "your shell", "your shell" if use_file else ".env")
    for name, value in saved.items():
        os.environ.setdefault(name, value)


def chosen_window() -> int | None:
    """Return `CONTEXT_WINDOW`, the model's window in tokens, if it is set."""
    setting = os.getenv("CONTEXT_WINDOW", "").strip()
    if setting and not re.fullmatch(r"[1-9]\d*([,_]\d{3})*", setting):
        raise InputError(f"CONTEXT_WINDOW is {setting}. Give a number of tokens, such as 4096.")
    return int(setting.replace(",", "")) if setting else None


def origin(*names: str) -> str:
    """Name the first of these settings that is set, and where it came from."""
    for name in names:
        if name in os.environ:
            return f"{name} in {'.env' if _saved().get(name) == os.environ[name] else 'your shell'}"
    return ""


def practice_folder(start: Path) -> Path | None:
    """Return the practice folder that `start` is, or lies in."""
    start = start.resolve()
    return next((f for f in (start, *start.parents) if os.path.lexists(f / PRACTICE_MARK)), None)


def _dotenv_files() -> dict[Path, bool]:
    """Map each `.env` that may be read, the nearest first, to whether it is the course's own.

    A file beside a copied script may belong to someone else's project, and any clone that you work
    in can pose as a practice folder. Such files are read with more care: see `_read`.
    """
    script = Path(sys.argv[0]).resolve()  # Under `python -c` this names no file.
    beside = script.parent if script.is_file() else None
    own = [beside and practice_folder(beside), CHECKOUT]
    folders = filter(None, [beside, *own, practice_folder(Path.cwd())])
    return {folder / ".env": folder in own for folder in folders}


def _saved() -> dict[str, str]:
    """Merge the `.env` files, the nearest first, up to the first that has a key or a URL.

    Later files are not read, so that one file's key can never go to another file's URL.
    """
    saved: dict[str, str] = {}
    for path, is_own in _dotenv_files().items():
        if os.getenv("PYTHON_DOTENV_DISABLED") != "1" and path.is_file():
            saved = _read(path, is_own) | saved
        if any(name in saved for name in PAIR):
            break
    return saved


def _read(path: Path, is_own: bool) -> dict[str, str]:
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=is_own)
    wanted = COURSE_SETTINGS if is_own else MODEL_SETTINGS
    saved = {n: v for n, v in values.items() if n.startswith(wanted) and v and v.strip()}
    if URL in saved and not (is_own or _pair(saved)[0]):
        saved[KEYS[0]] = "none"  # Or the shell's key would go to this URL.
    return saved


def _pair(settings: dict[str, str]) -> tuple[str | None, str | None]:
    return settings.get(KEYS[0]) or settings.get(KEYS[1]), settings.get(URL)


@cache
def _say_once(winner: str, loser: str) -> None:
    log.info("Using the key and the URL from %s. Those in %s are set aside.", winner, loser)
