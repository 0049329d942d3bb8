"""What is private: API keys, and the files that may hold secrets.

One rule for files serves links, imports, the file tools and the sandbox. It goes by names, so it
can't know of a secret in a file with an ordinary name.
"""

import os
import re
from pathlib import Path

from promptsteps.support.private_names import is_private_name

_DOCUMENTATION = re.compile(
    r"""
    .+\.(md|md[cx]|markdown|txt|rst|adoc) | \.(cursor|windsurf|cline)rules
    | readme | contributing | changelog | license | makefile | justfile
    | package\.json | pyproject\.toml | cargo\.toml | go\.mod | tsconfig\.json
    """,
    re.VERBOSE,
)

known: set[str] = set()  # The API keys seen so far, and the other secrets of `.env`.


def is_private(path: Path, root: Path) -> bool:
    """Say whether a file or folder may hold secrets. Only the names below `root` count."""
    name = path.relative_to(root).as_posix() + "/" * os.path.isdir(path)
    return is_private_name(name) or _is_home_setting(path, root)


def could_be_documentation(path: Path) -> bool:
    """Say whether an instruction file may bring this file into the prompt, unasked."""
    return bool(_DOCUMENTATION.fullmatch(path.name.lower()))


def home_folder() -> Path:
    return Path(os.path.realpath(os.path.expanduser("~")))


def _is_home_setting(path: Path, root: Path) -> bool:
    """In a workspace that holds the home folder, programs keep their logins in its dot files."""
    home = home_folder()
    inside = home.is_relative_to(root) and home in path.parents
    return inside and path.relative_to(home).parts[0].startswith(".")


def keyless_environment() -> dict[str, str]:
    """Return the environment for a command, without the course's own keys and passwords."""
    variables = os.environ.items()
    secret = {value for value in known if len(value) >= 8}
    return {n: v for n, v in variables if v not in secret and not n.startswith("ANTHROPIC_")}


def hide_keys(text: str) -> str:
    """Replace API keys in `text` with `[key]`. A command can print one, or a server quote it."""
    for key in [*known, os.getenv("ANTHROPIC_API_KEY", ""), os.getenv("ANTHROPIC_AUTH_TOKEN", "")]:
        if len(key) >= 8:  # A shorter one is a dummy, such as "ollama", and an ordinary word.
            text = text.replace(key, "[key]")
    return text
