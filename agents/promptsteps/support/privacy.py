"""What is private: API keys, and the files that may hold secrets.

One rule for files serves links, imports, the file tools and the sandbox. It goes by names, so it
can't know of a secret in a file with an ordinary name.
"""

import os
import re
from pathlib import Path

# These files and folders are private, whatever they hold.
_KNOWN = re.compile(
    r"""/\.(git|bare|hg|svn|jj|ssh|gnupg|aws|azure|kube|password-store)(/|$) | \.git/
    | /\.(env|flaskenv|npmrc|yarnrc\.yml|pypirc|pgpass|my\.cnf|htpasswd|s3cfg|dev\.vars)
    | /[._]netrc | /\.\w+_history | /\.docker/config\.json""",
    re.VERBOSE,
)
# A file of data or settings is private if its path has a key's ending, or one of these words.
_SECRET_WORD = re.compile(
    r"""\.(env|pem|key|p8|p12|pfx|jks|keystore|ppk|kdbx|tfvars|tfstate)(?![a-z])
    | (?<![a-z])(secrets?|credentials?|creds|passwords?|token|(api|private).?keys?|auth\.json
    | service.?accounts?|kubeconfig|id_(rsa|dsa|ecdsa|ed25519))(?![a-z])""",
    re.VERBOSE,
)
_CODE_OR_DOCS = re.compile(
    r"""\.(pyi?|ipynb|[cm]?[jt]sx?|vue|svelte|astro|go|rs|e?rb|java|kts?|scala|groovy|swift|mm?|zig
    | [ch](pp|c)?|[cf]s|php|p[lm]|lua|dart|exs?|erl|hs|elm|clj|jl|r|(ba)?sh|ps1|sql|tf|proto|graphql
    | html?|s?css|less|j2|jinja|md[cx]?|markdown|rst|adoc|pub)$ | /(dockerfile|makefile|readme)$""",
    re.VERBOSE,
)
_SAMPLE = re.compile(r"[^/]*(?<![a-z])(example|sample|template|dist)(\.(env|json|ya?ml|toml))?$")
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
    written = f"/{path.relative_to(root).as_posix()}"
    name = _SAMPLE.sub("", written.lower())  # A sample's own name doesn't count. Its folders' do.
    if _KNOWN.search(name) or _is_home_setting(path, root):
        return True
    if os.path.isdir(path) or _CODE_OR_DOCS.search(name):
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", written[: len(name)])  # As in `clientSecret.json`.
    return bool(_SECRET_WORD.search(name) or _SECRET_WORD.search(words.lower()))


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
        if len(key) >= 8:  # A shorter one is a stand-in, such as "ollama", and an ordinary word.
            text = text.replace(key, "[key]")
    return text
