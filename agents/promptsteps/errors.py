"""The two ways to fail. Each message names the cause and the fix."""

import os
import re
import traceback
from importlib.util import find_spec
from pathlib import Path


class InputError(Exception):
    """A file, an option or the set-up is wrong, so asking again won't help."""


class RunError(Exception):
    """The question was asked and got no answer."""


class StepLimitError(RunError):
    """The model was still calling tools at the last step."""

    def __init__(self, steps: int) -> None:
        super().__init__(f"No answer after {steps} model calls. Ask for a smaller piece of work.")


class UnavailableError(RunError):
    """The model, the quota or the audit log is unavailable, so any question would fail."""


def with_place(error: Exception) -> str:
    """Describe an error that a hook or a builder was skipped for, with the line that raised it."""
    if isinstance(error, InputError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[1:]  # The first is where it was caught.
    where = ", in ".join(f"{Path(f.filename).name} line {f.lineno}" for f in frames[:2][::-1])
    return f"{type(error).__name__}: {error}" + (f" ({where})" if where else "")


def installed(*modules: str) -> bool:
    try:
        return all(find_spec(module) for module in modules)
    except ModuleNotFoundError:  # The package of a dotted name.
        return False


def require(extra: str, *modules: str) -> None:
    if not installed(*modules):
        rest = "" if extra == "service" else " The service extra covers every lesson."
        command = f'pip install -e ".[{extra}]" in the checkout'
        raise InputError(f"This needs the {extra} extra: run {command}.{rest}")


def proxy_advice() -> str:
    """Name the proxy setting that the HTTP client refused, and say how to mend it."""
    proxies = {n: v for n, v in os.environ.items() if re.fullmatch("(?i)(all|https?)_proxy", n)}
    names = [name for name, value in proxies.items() if not value.lower().startswith("http")]
    return (
        f"Cannot use the proxy in {' and '.join(names or proxies)}. For SOCKS, start it with "
        "socks5:// and run `pip install socksio`. Or unset it."
    )
