"""Starting llama.cpp, which runs the model behind a port of its own."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from importlib.metadata import version
from pathlib import Path
from typing import Any

import loky
from platformdirs import user_cache_path

from promptsteps.local import CONTEXT_TOKENS
from promptsteps.local.template import EXAMPLES
from promptsteps.support.errors import InputError

log = logging.getLogger("promptsteps.local")

PROGRESS_SECONDS = 10


class LlamaError(Exception):
    """llama.cpp refused a request, or failed in one. The arguments are a status and an error."""


class Engine:
    """Load a GGUF file. Unless it has its own template, it has then read the examples."""

    def __init__(self, path: str, own_template: bool, key: str) -> None:
        self._key, self._llama = key, _load(path, own_template, key)
        if not own_template:
            self._read_examples(saved_reading(Path(path)))

    def send(self, route: str, body: object, keys: dict[str, str]) -> HTTPConnection:
        """Start a request. Closing the connection makes llama.cpp give up the work."""
        connection = HTTPConnection(self._llama.listening_address.removeprefix("http://"))
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        connection.request(method, route, data, keys | {"Connection": "close"})
        return connection

    def close(self) -> None:
        """Free the model. On Apple Silicon, llama.cpp aborts at exit if one is still loaded."""
        self._llama = None

    def _read_examples(self, saved: Path) -> None:
        """Reading the examples takes a minute, so save what the model made of them, and reuse it.

        This runs before any request, so the saved file holds nothing of the user's.
        """
        if saved.exists() and self._succeeds("/slots/0?action=restore", filename=saved.name):
            return
        log.info("Reading the examples. This happens only once, and takes a few minutes.")
        body = {"prompt": EXAMPLES, "id_slot": 0, "n_predict": 1}
        with self._post("/completion", **body, stream=True, return_progress=True) as response:
            list(events_of(response, "the examples"))
        draft = saved.with_suffix(f".{os.getpid()}")
        with suppress(OSError):  # With a full disk, the next server reads them again.
            for older in saved.parent.glob(f"{saved.name.partition('-')[0]}-*"):
                older.unlink()
            if self._succeeds("/slots/0?action=save", filename=draft.name):
                draft.replace(saved)

    def _succeeds(self, route: str, **body: object) -> bool:
        with self._post(route, **body) as response:
            return response.status == 200

    def _post(self, route: str, **body: object) -> HTTPResponse:
        return self.send(route, body, {"Authorization": f"Bearer {self._key}"}).getresponse()


def events_of(response: HTTPResponse, what: str) -> Iterator[dict[str, Any]]:
    """Yield the events of llama.cpp's stream. While it reads a long text, log how far it is."""
    event: dict[str, Any] = {}
    started = logged = time.monotonic()
    with suppress(OSError, HTTPException):  # A broken stream is reported below.
        for line in filter(lambda line: line.startswith(b"data:"), response):
            event = json.loads(line.removeprefix(b"data:"))
            if "error" in event:
                raise LlamaError(500, event["error"])
            read = event.get("prompt_progress")
            if read and time.monotonic() > logged + PROGRESS_SECONDS:
                done, total = (read[name] - read["cache"] for name in ("processed", "total"))
                logged = time.monotonic()
                if (left := round((logged - started) * (total - done) / max(done, 1))) > 2:
                    log.info("Reading %s: %d of %d tokens, %d s to go.", what, done, total, left)
            yield event
    if not (event.get("stop_type") or event.get("type") == "message_stop"):
        raise LlamaError(500, {"message": "llama.cpp stopped in the middle of its reply."})


def saved_reading(model: Path) -> Path:
    """Name the file of a model's saved reading. A change to what made it gives another name.

    The model is known by its size and its last weights. Its folder and its date would change when
    the cache is copied to another machine.
    """
    with model.open("rb") as file:
        file.seek(max(model.stat().st_size - 2**20, 0))
        sources = [EXAMPLES, version("xllamacpp"), file.tell(), file.read()]
    return _readings() / f"{_digest(model.name)}-{_digest(sources)}.bin"


def _readings() -> Path:
    return user_cache_path("promptsteps") / "examples"


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _load(path: str, own_template: bool, key: str) -> Any:
    try:
        import xllamacpp
    except ImportError as error:
        advice = " It needs the Microsoft Visual C++ Redistributable." * (os.name == "nt")
        raise InputError(f"llama.cpp does not load here: {error}.{advice}") from error

    with suppress(OSError):
        _readings().mkdir(parents=True, exist_ok=True)
    os.environ["LLAMA_SERVER_SLOTS_DEBUG"] = "1"  # Makes /slots show the text that was read.
    params = xllamacpp.CommonParams()
    params.model.path = path
    # llama.cpp rearranges the weights for speed. With a mapped file, memory would hold them twice.
    params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key]
    params.ui = False
    params.slot_save_path = f"{_readings()}{os.sep}"
    params.n_parallel = 1 if own_template else 2  # Our template has two texts, each in a slot.
    params.n_ctx = CONTEXT_TOKENS * params.n_parallel
    params.n_batch = 64  # llama.cpp reports its progress after each batch of tokens.
    # llama.cpp counts the host's cores. `taskset` or a container may allow this process fewer.
    if loky.cpu_count() < (os.cpu_count() or 1):
        threads = min(loky.cpu_count(), loky.cpu_count(only_physical_cores=True))
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    # Prompt lookup: guess that a phrase goes on as it did earlier in the text, and check the guess
    # in one batch. A wrong guess is dropped, so this changes the speed and not the words.
    lookup = xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_MAP_K
    params.speculative.types = [lookup]
    params.speculative.ngram_map_k.size_n, params.speculative.ngram_map_k.size_m = 2, 6
    params.cache_ram_mib = 0  # Keep only the latest text. By default, older ones may fill 8 GB.
    params.sampling.temp = 0
    params.warmup = False
    params.verbosity = 0
    params.use_jinja = True
    params.chat_template = "" if own_template else "chatml"
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise InputError(
            f"llama.cpp cannot load {path}. Check LOCAL_MODEL, and that memory is free."
        ) from error
