"""Starting llama.cpp, which runs the model behind a port of its own."""

import hashlib
import json
import os
from contextlib import suppress
from http.client import HTTPConnection
from importlib.metadata import version
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from promptsteps.local import CONTEXT_TOKENS
from promptsteps.local.template import EXAMPLES
from promptsteps.support.errors import InputError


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

    def _read_examples(self, saved: Path) -> None:
        """Reading the examples takes a minute, so save what the model made of them, and reuse it.

        This runs before any request, so the saved file holds nothing of the user's.
        """
        if saved.exists() and self._succeeds("/slots/0?action=restore", filename=saved.name):
            return
        self._succeeds("/completion", prompt=EXAMPLES, n_predict=1)
        draft = saved.with_suffix(f".{os.getpid()}")
        with suppress(OSError):  # With a full disk, the next server reads them again.
            for older in saved.parent.glob(f"{saved.name.partition('-')[0]}-*"):
                older.unlink()
            if self._succeeds("/slots/0?action=save", filename=draft.name):
                draft.replace(saved)

    def _succeeds(self, route: str, **body: object) -> bool:
        with self.send(route, body, {"Authorization": f"Bearer {self._key}"}).getresponse() as got:
            return got.status == 200


def saved_reading(model: Path) -> Path:
    """Name the file of a model's saved reading. A change to what made it gives another name."""
    sources = [EXAMPLES, version("xllamacpp"), model.stat().st_size, model.stat().st_mtime]
    return _readings() / f"{_digest(model.resolve())}-{_digest(sources)}.bin"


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
    params.n_ctx = CONTEXT_TOKENS
    params.n_parallel = 1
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
