"""Finding the file that `LOCAL_MODEL` names. A download goes into the user's cache, once."""

import hashlib
import logging
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from promptsteps import waiting
from promptsteps.errors import InputError, proxy_advice

log = logging.getLogger(__name__)

SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
WEIGHTS = "model.safetensors"
# The publisher's own GGUF file is a third of the download, but some mirrors of the hub lack it.
READY_MADE = {
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": (
        "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF",
        "smollm2-1.7b-instruct-q4_k_m.gguf",
    )
}
HUB_FILE = re.compile(r"(\w[\w.-]*/\w[\w.-]*)/((?:\w[\w.-]*/)*\w[\w.+-]*\.gguf)", re.IGNORECASE)


def find_model(name: str) -> tuple[Path, bool]:
    """Return a model's file, and whether to use its own chat template. SmolLM2 needs ours."""
    path = Path(name).expanduser()
    if path.is_file():
        return path, "smollm2" not in path.name.lower()
    if match := HUB_FILE.fullmatch(name):
        return _cached(name, lambda work: _download(match[1], match[2], work)), True
    if path.suffix.lower() == ".gguf":
        raise InputError(f"LOCAL_MODEL names {path}, and there is no such file.")
    return fetch_gguf(name), False


def fetch_gguf(repo: str) -> Path:
    """Return a SmolLM2 repository's model: the publisher's GGUF file, or else one made here."""
    if not re.fullmatch(r"[\w.-]+/[\w.-]*smollm2[\w.-]*", repo, re.IGNORECASE):
        raise InputError(
            f"LOCAL_MODEL is {repo}. Give a SmolLM2 repository, a path or owner/repo/file.gguf."
        )

    def make(work: Path) -> Path:
        from huggingface_hub.errors import HfHubHTTPError

        from promptsteps.local.convert import convert

        if repo in READY_MADE:
            try:
                return _download(*READY_MADE[repo], work)
            except HfHubHTTPError as error:
                if error.response.status_code not in (401, 403, 404):
                    raise
                log.info("The hub refuses the ready-made file, so the full weights are needed.")
        for name in (WEIGHTS, *SMALL_FILES):
            _download(repo, name, work)
        log.info("Converting it for llama.cpp, which takes up to a minute.")
        with waiting.spinner("Converting the model"):
            convert(work, work / "model.gguf")
        return work / "model.gguf"

    return _cached(repo, make)


def _cached(name: str, make: Callable[[Path], Path]) -> Path:
    """Return a model's file in the cache. If it is missing, `make` it aside and then rename it."""
    stem = name.replace("/", "--").removesuffix(".gguf")
    gguf = user_cache_path("promptsteps") / f"{stem}.gguf"
    if gguf.exists():
        return gguf

    from httpx2 import HTTPError

    work = gguf.with_suffix(".download")
    try:
        with FileLock(gguf.with_suffix(".lock")):
            if not gguf.exists():  # Another run may have made it while this one waited.
                for litter in list(work.rglob("*.incomplete")):  # The hub's client never resumes.
                    litter.unlink()
                make(work).replace(gguf)
                shutil.rmtree(work)
    except RuntimeError as error:  # From the client of Xet, the hub's own store.
        cause = " ".join(str(error).split())
        raise InputError(f"Cannot get {name}: {cause} Try with HF_HUB_DISABLE_XET=1.") from error
    except (OSError, HTTPError, ValueError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        if "proxy" in cause.lower() and isinstance(error, ValueError | ImportError):
            cause = proxy_advice()
        raise InputError(
            f"Cannot get {name}: {cause}\n"
            "Check LOCAL_MODEL, the network and the disk and run this again, or set "
            "ANTHROPIC_API_KEY."
        ) from error
    return gguf


def _download(repo: str, name: str, folder: Path) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from tqdm import tqdm

    class Progress(tqdm):  # type: ignore[misc]
        def display(self, *_: object, **__: object) -> None:
            reword(f"Downloading the model: {self.n / (self.total or 1):.0%}")
            self.leave = False  # Or tqdm would end with a blank line.

    listed = get_hf_file_metadata(hf_hub_url(repo, name))
    if name not in SMALL_FILES:
        size = (listed.size or 0) / 1e9
        log.info("Downloading %s (%.1f GB), once, into %s", repo, size, folder.parent)
    with waiting.spinner("Downloading the model") as reword:
        path = Path(hf_hub_download(repo, name, local_dir=folder, tqdm_class=Progress))
        if not _is_intact(path, listed.etag or ""):
            shutil.rmtree(folder)
            raise OSError(f"{name} arrived damaged.")
    return path


def _is_intact(path: Path, etag: str) -> bool:
    """Compare a file with the hub's hash: SHA-256 for a large file, git's SHA-1 for a small."""
    if re.fullmatch("[0-9a-f]{64}", etag):
        digest = hashlib.sha256()
    elif re.fullmatch("[0-9a-f]{40}", etag):
        digest = hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    else:
        return True
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest() == etag
