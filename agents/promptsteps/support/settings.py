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
MODEL_SETTINGS = (*PAIR, "ANTHROPIC_MODEL", "LOCAL_MODEL", "LOCAL_KEEP_ALIVE", "CONTEXT_WINDOW")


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


def dotenv_path() -> Path | None:
    """Find the course's own `.env`. Another project's could send the key to another server."""
    if CHECKOUT:
        return CHECKOUT / ".env"
    folder = practice_folder(_script_folder()) or practice_folder(Path.cwd())
    return folder / ".env" if folder else None


def practice_folder(start: Path) -> Path | None:
    """Return the practice folder that `start` is, or lies in."""
    start = start.resolve()
    return next((f for f in (start, *start.parents) if os.path.lexists(f / PRACTICE_MARK)), None)


def _script_folder() -> Path:
    return Path(sys.argv[0]).resolve().parent


def _saved() -> dict[str, str]:
    from dotenv import dotenv_values

    path = dotenv_path()
    if not (path and os.getenv("PYTHON_DOTENV_DISABLED") != "1" and path.is_file()):
        return {}
    values = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=_is_trusted(path))
    saved = {name: value for name, value in values.items() if value and value.strip()}
    if not _is_trusted(path):
        saved = {name: value for name, value in saved.items() if name in MODEL_SETTINGS}
        if URL in saved and not _pair(saved)[0]:
            saved[KEYS[0]] = "none"  # Or the shell's key would go to this URL.
    return saved


def _is_trusted(dotenv: Path) -> bool:
    """Trust a `.env` that comes with the running code. Any clone can pose as a practice folder."""
    return bool(CHECKOUT) or _script_folder().is_relative_to(dotenv.parent)


def _pair(settings: dict[str, str]) -> tuple[str | None, str | None]:
    return settings.get(KEYS[0]) or settings.get(KEYS[1]), settings.get(URL)


@cache
def _say_once(winner: str, loser: str) -> None:
    log.info("Using the key and the URL from %s. Those in %s are set aside.", winner, loser)
