"""Which names are private. cog pastes this file's code into public/agent.py."""

import fnmatch
import re

_KNOWN = """*.git .git[.~]* .bare .hg .svn .jj .ssh* .gnupg* .aws* .azure .kube* .password-store
    .env* .flaskenv* .dev.vars* .npmrc* .yarnrc.yml* .pypirc* [._]netrc* .pgpass* .my.cnf* .s3cfg*
    .htpasswd* .*_history* mcp.json* .mcp.json* *.pem* *.p8* *.p12* *.pfx* *.jks* *.keystore*
    *.ppk* *.kdbx* *.tfvars* *.tfstate* *.ovpn .boto .dockercfg .terraformrc rclone.conf"""
_IS_KNOWN = re.compile("|".join(map(fnmatch.translate, _KNOWN.split())))
_SAMPLE = re.compile(r"(^|[._-])(example|sample|template|dist)(\.(env|json|ya?ml|toml))?$")
_EXEMPT = """.py .pyi .pyc .js .mjs .cjs .jsx .ts .tsx .vue .svelte .html .css .scss .c .h .cc .cpp
    .hpp .m .cs .go .rs .zig .java .kt .scala .swift .dart .rb .erb .php .ex .exs .lua .sol .tf
    .proto .md .mdx .rst .adoc .svg .png .jpg .gif .pub .gitkeep .gitignore /package.json"""
_SECRET = """secret passw passphrase credential token kubeconfig adminsdk service.?account
    keytab vault cookie apikey privkey privatekey id_rsa id_dsa id_ecdsa id_ed25519"""
# These count only as whole words, so that `keyboard` and `authors` can be read.
_SHORT_WORDS = {"key", "keys", "pass", "pw", "pwd", "pat", "cred", "creds", "auth", "jwt", "env"}


def is_private_name(path: str) -> bool:
    """Say whether a path may hold secrets. Doubt means private. A folder's path ends in `/`."""
    *folders, name = path.lower().split("/")
    if any(map(_IS_KNOWN.match, folders if _SAMPLE.search(name) else [*folders, name])):
        return True
    if not name or _SAMPLE.search(name) or f"/{name}".endswith(tuple(_EXEMPT.split())):
        return False
    apart = re.sub("([a-z])([A-Z])", r"\1 \2", path.split("/")[-1])  # As in `signingKey.json`.
    return (
        any(re.search(word, name) for word in _SECRET.split())
        or any(word in _SHORT_WORDS for word in re.findall("[a-z]+", f"{name} {apart.lower()}"))
        or any(folder.lstrip(".") in ("secrets", "credentials") for folder in folders)
        or ".docker/config.json" in path.lower()
    )
