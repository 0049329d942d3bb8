"""What is private: API keys, and the files that may hold secrets.

One rule for files serves links, imports, the file tools and the sandbox. It goes by names, so it
can't know of a secret in a file with an ordinary name.
"""

import os
import re
from pathlib import Path

_ALWAYS_PRIVATE = re.compile(
    r"""
    \.(git|bare|hg|svn|jj) | .+\.git  # The address of a remote can hold a token.
    | \.(ssh|gnupg|aws|azure|kube|docker|password-store)
    | [._]netrc | \.(npmrc|yarnrc\.yml|pypirc|pgpass|my\.cnf|git-credentials|htpasswd|s3cfg)
    | \.\w+_history | \.env.* | \.dev\.vars
    """,
    re.VERBOSE,
)
_PRIVATE_UNLESS_CODE = re.compile(
    r"""
    .+\.env(\..+)?
    | id_(rsa|dsa|ecdsa|ed25519).* | .+\.(pem|key|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfvars)
    | \.?(credentials|secrets?) | auth\.json
    | \.?(credentials|secrets?|passwords?|token|api[_-]?keys?)\.(json|ya?ml|toml|ini|txt)
    """,
    re.VERBOSE,
)
_BACKUP = re.compile(r"([._-](bak|backup|old|orig|save|copy|tmp|\d+)|~)+$")
_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|md|pub)$")
_SAMPLE = re.compile(r"\.(example|sample|template)$")
_DOCUMENTATION = re.compile(
    r"""
    .+\.(md|md[cx]|markdown|txt|rst|adoc) | \.(cursor|windsurf|cline)rules
    | readme | contributing | changelog | license | makefile | justfile
    | package\.json | pyproject\.toml | cargo\.toml | go\.mod | tsconfig\.json
    """,
    re.VERBOSE,
)

known: set[str] = set()  # The keys of the shell, of `.env` and of each client made so far.


def is_private(path: Path, root: Path) -> bool:
    """Say whether a file or folder may hold secrets. Only the names below `root` count."""
    names = [_BACKUP.sub("", name.lower()) for name in path.relative_to(root).parts]
    if names and _SAMPLE.search(names[-1]):
        names.pop()
    if any(map(_ALWAYS_PRIVATE.fullmatch, names)):
        return True
    if _CODE.search(path.name.lower()):
        return False
    return any(map(_PRIVATE_UNLESS_CODE.fullmatch, names)) or _is_home_setting(path, root)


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
    return {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")}


def hide_keys(text: str) -> str:
    """Replace API keys in `text` with `[key]`. A command can print one, or a server quote it."""
    for key in [*known, os.getenv("ANTHROPIC_API_KEY", ""), os.getenv("ANTHROPIC_AUTH_TOKEN", "")]:
        if len(key) >= 8:  # A shorter one is a stand-in, such as "ollama", and an ordinary word.
            text = text.replace(key, "[key]")
    return text
