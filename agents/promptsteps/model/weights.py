"""Downloading a model into the user's cache folder, once."""

import logging
import re
import shutil
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from promptsteps.errors import InputError

log = logging.getLogger(__name__)

SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
WEIGHTS = "model.safetensors"


def fetch_gguf(repo: str) -> Path:
    """Return the converted model. Only a finished conversion ever has this name."""
    if not re.fullmatch(r"[\w.-]+/[\w.-]*smollm2[\w.-]*", repo, re.IGNORECASE):
        raise InputError(f"LOCAL_MODEL is {repo}. Name a SmolLM2 repository or a GGUF file.")
    gguf = user_cache_path("promptsteps") / f"{repo.replace('/', '--')}.gguf"
    if gguf.exists():
        return gguf

    from httpx2 import HTTPError

    from promptsteps.model.convert import convert

    work = gguf.with_suffix(".download")
    try:
        with FileLock(gguf.with_suffix(".lock")):
            if not gguf.exists():  # Another run may have made it while this one waited.
                _download(repo, work)
                log.info("Converting it for llama.cpp, which takes up to a minute.")
                convert(work, work / "model.gguf")
                (work / "model.gguf").replace(gguf)
                shutil.rmtree(work)
    except (OSError, HTTPError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot get {repo}: {cause}\n"
            "Check the network and the disk and run this again, or set ANTHROPIC_API_KEY."
        ) from error
    return gguf


def _download(repo: str, folder: Path) -> None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    size = get_hf_file_metadata(hf_hub_url(repo, WEIGHTS)).size or 0
    log.info("Downloading %s (%.1f GB), once, into %s", repo, size / 1e9, folder.parent)
    for name in (*SMALL_FILES, WEIGHTS):
        hf_hub_download(repo, name, local_dir=folder)
