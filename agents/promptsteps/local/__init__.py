"""Running a small model on this machine, behind the Messages API."""

import math
import os

from promptsteps.support.errors import InputError

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
CONTEXT_TOKENS = 8192
KEEP_ALIVE_MINUTES = 15
KEY_PREFIX = "promptsteps-"  # The server's key starts with this.
MODULES = ("xllamacpp", "gguf", "huggingface_hub", "loky", "ml_dtypes", "safetensors")


def model_name() -> str:
    return os.environ.get("LOCAL_MODEL", DEFAULT_MODEL)


def is_set_up_by_hand() -> bool:
    """Say whether the settings are the lines of `promptsteps model start`, put there for agent.py.

    A lesson then finds the server by itself, so that it starts one if need be, and never sends a
    question to some other program on that port.
    """
    return os.environ.get("ANTHROPIC_API_KEY", "").startswith(KEY_PREFIX)


def keep_alive() -> float:
    """Return the idle minutes after which the background server exits. 0 means no such server."""
    text = os.environ.get("LOCAL_KEEP_ALIVE", str(KEEP_ALIVE_MINUTES))
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"LOCAL_KEEP_ALIVE is {text}. Give a number of minutes, such as 15, or 0.")
