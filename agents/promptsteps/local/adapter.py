"""Choosing the chat template and the adapter that a model's weights run with."""

import hashlib
import os
import re
from pathlib import Path

from promptsteps.support.errors import InputError

TEMPLATE = Path(__file__).with_name("template.jinja")
ADAPTER = Path(__file__).with_name("adapter.gguf")
# llama.cpp would load an adapter whose numbers are damaged, and the answers would just get worse.
ADAPTER_SHA256 = "76020a7204d4d7c7f3569649f9d3d904abc7a1f1426d9b35418c770b82f4c4c7"
HEADER_BYTES = 32 * 2**20  # The vocabulary comes before the template.


def is_smollm3(model: Path) -> bool:
    """Go by the architecture, which a GGUF file states first, since the file may have any name."""
    with model.open("rb") as file:
        return bool(re.search(rb"(?s)general\.architecture.{12}smollm3", file.read(4096)))


def thinks(model: Path) -> bool:
    """Say whether a model thinks before it answers, as its own chat template shows."""
    if is_smollm3(model):  # It runs with our template.
        return False
    with model.open("rb") as file:
        header = file.read(HEADER_BYTES)
    found = re.search(rb"(?s)tokenizer\.chat_template.{4}(.{8})", header)
    template = header[found.end() :][: int.from_bytes(found[1], "little")] if found else b""
    return b"think" in template.lower()


def find_adapter(model: Path) -> Path | None:
    """Return the adapter that `LOCAL_ADAPTER` names, or else ours if the model is SmolLM3."""
    if name := os.environ.get("LOCAL_ADAPTER"):
        if name.lower() == "none":
            return None
        if not os.path.isfile(path := os.path.expanduser(name)):
            raise InputError(f"LOCAL_ADAPTER is {name}. Give the path of a GGUF file, or none.")
        return Path(path).resolve()
    if not is_smollm3(model):
        return None
    if not ADAPTER.is_file() or hashlib.sha256(ADAPTER.read_bytes()).hexdigest() != ADAPTER_SHA256:
        raise InputError(
            f"The local model's adapter, {ADAPTER}, is missing or damaged. Restore it with git, or "
            "download and install the course again."
        )
    return ADAPTER
