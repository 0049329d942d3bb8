"""Keeping API keys out of child processes, and out of all that is printed or sent."""

import os

known: set[str] = set()  # The keys of the shell, of `.env` and of each client made so far.


def keyless_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")}


def hide_keys(text: str) -> str:
    """Replace API keys in `text` with `[key]`. A command can print one, or a server quote it."""
    for key in [*known, os.getenv("ANTHROPIC_API_KEY", ""), os.getenv("ANTHROPIC_AUTH_TOKEN", "")]:
        if len(key) >= 8:  # A shorter one is a stand-in, such as "ollama", and an ordinary word.
            text = text.replace(key, "[key]")
    return text
