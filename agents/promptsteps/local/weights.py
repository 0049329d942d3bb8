"""Finding the file that `LOCAL_MODEL` names. A download goes into the user's cache, once."""

import json
import logging
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from promptsteps.support.errors import InputError, proxy_advice

log = logging.getLogger(__name__)

SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
INDEX = "model.safetensors.index.json"  # It lists the shards of a model that has several.
# A ready-made GGUF file is a third of the download, but some mirrors of the hub lack it.
READY_MADE = {
    "HuggingFaceTB/SmolLM3-3B": ("ggml-org/SmolLM3-3B-GGUF", "SmolLM3-Q4_K_M.gguf"),
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": (
        "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF",
        "smollm2-1.7b-instruct-q4_k_m.gguf",
    ),
}
# The default model's file is taken at this commit, so that a later upload can't change the course.
REVISIONS = {"ggml-org/SmolLM3-3B-GGUF": "4965cb60b150737b68a0408c36aeefb65078f894"}
SPARE_BYTES = 200_000_000  # A download should not leave the disk quite full.
HUB_FILE = re.compile(r"(\w[\w.-]*/\w[\w.-]*)/((?:\w[\w.-]*/)*\w[\w.+-]*\.gguf)", re.IGNORECASE)


def find_model(name: str) -> Path:
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if match := HUB_FILE.fullmatch(name):
        if re.search(r"-\d{5}-of-(?!00001)\d{5}\.", name):
            raise InputError(
                f"LOCAL_MODEL is {name}, one of several parts. Download them all into one folder, "
                "and give the first one's path."
            )
        return _cached(name, lambda work: _get_gguf(match[1], match[2], work))
    if path.suffix.lower() == ".gguf":
        raise InputError(f"LOCAL_MODEL names {path}, and there is no such file.")
    if not re.fullmatch(r"[\w.-]+/[\w.-]*smollm[23][\w.-]*", name, re.IGNORECASE):
        raise InputError(
            f"LOCAL_MODEL is {name}. Give a SmolLM3 or SmolLM2 repository, a path or "
            "owner/repo/file.gguf."
        )
    return _cached(name, lambda work: _get_smollm(name, work))


def _get_gguf(repo: str, name: str, work: Path) -> Path:
    size = _size(repo, name)
    _announce(repo, size, size, work)
    return _download(repo, name, work)


def _get_smollm(repo: str, work: Path) -> Path:
    """Download a repository's ready-made GGUF file, or else its weights, and convert them."""
    from promptsteps.local.convert import convert

    if repo in READY_MADE:
        with _unless_refused():
            return _get_gguf(*READY_MADE[repo], work)
        log.info("The hub refuses the ready-made file, so the full weights are needed.")
    shards = ["model.safetensors"]
    with _unless_refused():  # A model of one shard has no index.
        _size(repo, INDEX)
        listed = json.loads(_download(repo, INDEX, work).read_bytes())
        shards = sorted(set(listed["weight_map"].values()))
    sizes = [_size(repo, shard) for shard in shards]
    # The disk holds one shard at a time, and then the converted file, which is smaller.
    _announce(repo, sum(sizes), max(sizes), work)
    for name in SMALL_FILES:
        _download(repo, name, work)

    def one_by_one() -> Iterator[Path]:
        for number, shard in enumerate(shards, 1):
            log.info("Fetching and converting part %d of %d.", number, len(shards))
            yield _download(repo, shard, work)

    convert(work, one_by_one(), work / "model.gguf")
    return work / "model.gguf"


def _announce(repo: str, download_bytes: int, disk_bytes: int, work: Path) -> None:
    """Say what is about to be downloaded, or refuse it if the disk has too little room."""
    kept = sum(file.stat().st_size for file in work.glob("*.safetensors"))  # From a broken-off run.
    needed, free = disk_bytes + SPARE_BYTES - kept, shutil.disk_usage(work.parent).free
    if needed > free:
        raise InputError(
            f"{repo} needs {needed / 1e9:.1f} GB in {work.parent}, which has {free / 1e9:.1f} GB "
            "free. Make room, name a smaller model in LOCAL_MODEL, or set ANTHROPIC_API_KEY."
        )
    log.info("Downloading %s (%.1f GB), once, into %s", repo, download_bytes / 1e9, work.parent)


def _size(repo: str, name: str) -> int:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(repo, name, revision=REVISIONS.get(repo))
    return get_hf_file_metadata(url, retry_on_errors=True).size or 0


@contextmanager
def _unless_refused() -> Iterator[None]:
    """Leave the block quietly if the hub refuses a file, whether asked for its size or its data."""
    from huggingface_hub.errors import HfHubHTTPError

    try:
        yield
    except HfHubHTTPError as error:
        if error.response.status_code not in (401, 403, 404):
            raise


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
        cause = " ".join(str(error).split())
        if getattr(getattr(error, "response", None), "status_code", 0) in (401, 403, 429):
            cause += " Set HF_TOKEN to a Hugging Face token that may read this model."
        if "proxy" in cause.lower() and isinstance(error, ValueError | ImportError):
            cause = proxy_advice()
        raise InputError(
            f"Cannot get {name}: {cause}\n"
            "Check LOCAL_MODEL, the network and the disk and run this again, or set "
            "ANTHROPIC_API_KEY."
        ) from error
    return gguf


def _download(repo: str, name: str, folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repo, name, revision=REVISIONS.get(repo), local_dir=folder))
