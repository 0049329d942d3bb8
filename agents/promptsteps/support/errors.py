"""The two ways to fail. Each message names the cause and the fix."""

import os
import re
import sys
import traceback
from importlib.util import find_spec
from pathlib import Path

# Installed from a wheel, the package is in site-packages, and there is no checkout.
_PARENT = Path(__file__).resolve().parents[2]
CHECKOUT = _PARENT.parent if _PARENT.name == "agents" else None
# The extra that each lesson needs. An extra includes those of the lessons before it.
_EXTRAS = {"s08": "skills", "s09": "templates", "s10": "templates", "s11": "templates"}
_EXTRAS |= {"s12": "guards", "s13": "evals", "s14": "tracing", "s15": "service"}


class InputError(Exception):
    """A file, an option or the set-up is wrong, so asking again won't help."""


class RunError(Exception):
    """The question was asked and got no answer."""


class WindowError(RunError):
    """The request does not fit the model's context window."""


class UnavailableError(RunError):
    """The model, the quota or the audit log is unavailable, so any question would fail."""


def with_place(error: Exception) -> str:
    """Describe the error of a skipped hook or builder, with the line that raised it."""
    if isinstance(error, InputError):
        return str(error)
    # Skip the first frame. It is the `try` that caught the error, and not the user's code.
    frames = traceback.extract_tb(error.__traceback__)[1:]
    where = ", in ".join(f"{Path(f.filename).name} line {f.lineno}" for f in frames[:2][::-1])
    return f"{type(error).__name__}: {error}" + (f" ({where})" if where else "")


def installed(*modules: str) -> bool:
    try:
        return all(find_spec(module) for module in modules)
    except ModuleNotFoundError:  # For `a.b`, find_spec raises if `a` itself is missing.
        return False


def exit_unless_installed() -> None:
    """End with one line that says what to install, if a script is run before any `pip install`."""
    # The playground runs in a browser, where it needs none of these libraries.
    if sys.platform != "emscripten" and not installed("anthropic", "dotenv", "pydantic", "rich"):
        command = f"pip install -e . in {CHECKOUT}" if CHECKOUT else "pip install promptsteps"
        print(f"The course's libraries are not installed: run {command}.", file=sys.stderr)
        sys.exit(2)


def require(extra: str, *modules: str) -> None:
    """Raise if a module is missing. For a lesson, name the one extra that has all that it needs."""
    if not installed(*modules):
        extra = _EXTRAS.get(Path(sys.argv[0]).name.partition("_")[0], extra)
        raise InputError(f"This needs the {extra} extra: run {install_command(extra)}.")


def install_command(extra: str) -> str:
    if CHECKOUT:
        return f'pip install -e ".[{extra}]" in {CHECKOUT}'
    return f'pip install "promptsteps[{extra}]"'


def proxy_advice() -> str:
    """Name the proxy setting that the HTTP client refused, and say how to mend it."""
    proxies = {n: v for n, v in os.environ.items() if re.fullmatch("(?i)(all|https?)_proxy", n)}
    names = [name for name, value in proxies.items() if not value.lower().startswith("http")]
    return (
        f"Cannot use the proxy in {' and '.join(names or proxies)}. For SOCKS, start it with "
        "socks5:// and run `pip install socksio`. Or unset it."
    )
