"""Starting llama.cpp, which runs the model behind a port of its own."""

import json
import os
import shutil
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import loky
from platformdirs import user_cache_path

from promptsteps.local import CONTEXT_TOKENS
from promptsteps.local.adapter import TEMPLATE, is_smollm3, thinks
from promptsteps.support.errors import InputError

REPLY_TOKENS = 512  # A small model can ramble for minutes.
THINKING_TOKENS = 8192


class Engine:
    """Load a GGUF file, and an adapter for it unless `adapter` is empty."""

    def __init__(self, path: str, adapter: str, key: str) -> None:
        # An earlier release left hundreds of megabytes here, which nothing reads any more.
        shutil.rmtree(user_cache_path("promptsteps") / "examples", ignore_errors=True)
        # Thinking counts towards the reply and the window, so it gets room of its own in both.
        thinking = THINKING_TOKENS if thinks(Path(path)) else 0
        self.reply_tokens = REPLY_TOKENS + thinking
        self._llama = _load(path, adapter, key, CONTEXT_TOKENS + thinking)

    def send(self, route: str, body: object, keys: dict[str, str]) -> HTTPConnection:
        """Start a request. Closing the connection makes llama.cpp give up the work."""
        connection = HTTPConnection(self._llama.listening_address.removeprefix("http://"))
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        connection.request(method, route, data, keys | {"Connection": "close"})
        return connection

    def close(self) -> None:
        """Free the model. On Apple Silicon, llama.cpp aborts at exit if one is still loaded."""
        self._llama = None


def _load(path: str, adapter: str, key: str, window: int) -> Any:
    try:
        import xllamacpp
    except ImportError as error:
        advice = " It needs the Microsoft Visual C++ Redistributable." * (os.name == "nt")
        raise InputError(f"llama.cpp does not load here: {error}.{advice}") from error

    os.environ["LLAMA_SERVER_SLOTS_DEBUG"] = "1"  # Makes /slots show the text that was read.
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.lora_adapters = [xllamacpp.CommonAdapterLoraInfo(adapter, 1.0)] if adapter else []
    # llama.cpp rearranges the weights for speed. With a mapped file, memory would hold them twice.
    params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key]
    params.ui = False
    params.n_parallel = 1
    params.n_ctx = window
    params.n_batch = 64  # llama.cpp can say how far it has read only between batches of tokens.
    params.sse_ping_interval = 2  # A stream's client may have gone, and only a write finds out.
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
    params.chat_template = TEMPLATE.read_text("utf-8") if is_smollm3(Path(path)) else ""
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        files = " with ".join(filter(None, [path, adapter]))
        raise InputError(
            f"llama.cpp cannot load {files}. Check LOCAL_MODEL and LOCAL_ADAPTER, and that memory "
            "is free."
        ) from error
