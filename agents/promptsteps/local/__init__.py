"""Running a small model on this machine, behind the Messages API."""

import math
import os

from promptsteps.support.errors import InputError

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
CONTEXT_TOKENS = 8192
KEEP_ALIVE_MINUTES = 15
MODULES = ("xllamacpp", "gguf", "huggingface_hub", "ml_dtypes", "platformdirs", "safetensors")


def model_name() -> str:
    return os.environ.get("LOCAL_MODEL", DEFAULT_MODEL)


def keep_alive() -> float:
    """Return the idle minutes after which the background server exits. 0 means no such server."""
    text = os.environ.get("LOCAL_KEEP_ALIVE", str(KEEP_ALIVE_MINUTES))
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"LOCAL_KEEP_ALIVE is {text}. Give a number of minutes, such as 15, or 0.")
