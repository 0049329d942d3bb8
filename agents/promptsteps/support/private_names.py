"""Which names are private. cog pastes this file's code into public/agent.py."""

import re

# These are private whatever they hold, and so is everything inside such a folder.
_KNOWN = r"""/\.(git|bare|hg|svn|jj|ssh|gnupg|aws|azure|kube|password-store)(/|$) | \.git/
    | /\.(env|flaskenv|npmrc|yarnrc\.yml|pypirc|pgpass|my\.cnf|htpasswd|s3cfg|dev\.vars)
    | /[._]netrc | /\.\w+_history | /\.docker/config\.json | /\.(\w+/)?mcp\.json
    | \.(pem|p8|p12|pfx|jks|keystore|ppk|kdbx|tfvars|tfstate)\b[^/]*$ | \.(env|key)$"""
# Source code is full of words such as "password", so they count only in data and settings.
_DATA = r"""jsonc?|ya?ml|toml|ini|cfg|conf|config|properties|xml|plist|xcconfig|hcl
    |txt|[ct]sv|xlsx?|db|sqlite3?|dat|pickle|pkl"""
_HOLDS_SECRETS = r"""( /\.?(secrets|credentials)/.+ | (?<![a-z])
    (secrets|credentials|creds|passwords|kubeconfig|service.?accounts?|client.?secret|adminsdk
    |(api|private).?keys?|id_(rsa|dsa|ecdsa|ed25519))(?![a-z])[^/]* )$"""
# A singular counts only as the last word: `db_password` is one, and `password_reset` is not.
_IS_A_SECRET = rf"""(secret|password|credential|token|(?<![a-z])(?<!public.)key)(\.({_DATA}))?$
    | (/auth\.json | \.env\.({_DATA}|sh))$"""
# The marks of a copy hide nothing, as in `token (1).json`, `secret.prod.yaml` and `tls.key.bak`.
_COPY = r"""(?<=[^/])( ~ | \ ?\(\d+\) | [ ._-](\d+|copy|bak|backup|old|orig|save|enc|gpg
    |local|dev|development|test|staging|prod|production) )+(?=(\.\w+)?$)"""
_HARMLESS = r"""( [^/]*(?<![a-z])(example|sample|template|dist)(\.(env|json|ya?ml|toml))?
    | (?<=/)(readme|license|makefile|dockerfile|(package|tsconfig)\.json|\.git(keep|ignore)) )$"""


def is_private_name(path: str) -> bool:
    """Say whether a path, such as `config/token.json`, may hold secrets. A folder's ends in `/`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", path)  # As in `signingKey.json`.
    return _is_private(f"/{path.lower()}") or _is_private(f"/{words.lower()}")


def _is_private(path: str) -> bool:
    path = re.sub(f"(?x){_HARMLESS}", "harmless.md", path)  # A folder such as .ssh still counts.
    original = re.sub(f"(?x){_COPY}", "", path)
    rules = [_KNOWN]
    if re.search(rf"(?x) (/\.?[^/.]+ | \.({_DATA}|(ba|z)?sh|sql))$", original):
        rules += [_HOLDS_SECRETS, _IS_A_SECRET]
    return any(re.search(f"(?x){rule}", name) for rule in rules for name in (path, original))
