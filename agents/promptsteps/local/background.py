"""Keeping the local model loaded between runs, in a process of its own.

A script names the model that it wants in `order.json`. The server exits when that file names
another or goes. All its life the server holds a lock, which the system frees however it ends.
Scripts test that lock, so they never use a port or a pid that another program has since taken.
"""

import atexit
import hashlib
import json
import logging
import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from threading import Event, Thread
from typing import Any, TextIO

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from promptsteps.local import model_name
from promptsteps.local.adapter import TEMPLATE, find_adapter
from promptsteps.local.server import Server
from promptsteps.local.weights import find_model
from promptsteps.support import output
from promptsteps.support.errors import InputError, UnavailableError
from promptsteps.support.privacy import keyless_environment
from promptsteps.support.saving import save_file

log = logging.getLogger("promptsteps.local")

POLL_SECONDS = 0.1
LOAD_SECONDS, STOP_SECONDS = 180, 30
ILLEGAL_INSTRUCTION = (-signal.SIGILL, 0xC000001D)  # The exit codes on Unix and on Windows.


def folder() -> Path:
    return user_state_path("promptsteps") / "model"


def serve_here() -> tuple[str, str]:
    """Serve `LOCAL_MODEL` from this process instead, and return its URL and key."""
    model, adapter = _describe_model()
    with output.spinner("Loading the model"):
        server = Server(model["path"], adapter)
    atexit.register(server.close)
    return server.url, server.key


def ensure(minutes: float) -> tuple[str, str]:
    """Return the URL and key of a server for `LOCAL_MODEL`, and start one if there is none."""
    model, adapter = _describe_model()
    with _one_script_at_a_time(LOAD_SECONDS):
        order = _read("order.json")
        if _is_running() and order.get("model") == model:
            _write("order.json", order | {"minutes": minutes})  # This restarts the idle time.
            return _wait_for_address(None)
        _end_server()
        order = {"model": model, "adapter": adapter, "minutes": minutes}
        _write("order.json", order | {"id": secrets.token_hex()})
        address = _wait_for_address(_spawn())
    log.info(
        "It stays loaded in the background until it has been idle for %g minutes. "
        "`promptsteps model stop` ends it now.",
        minutes,
    )
    return address


@contextmanager
def showing_progress() -> Iterator[None]:
    """During the block, repeat each line about progress that the server adds to its log."""
    done = Event()

    def repeat(file: TextIO) -> None:
        while not done.wait(POLL_SECONDS * 5):
            for line in file.readlines():
                if line.startswith("Reading "):
                    log.info("%s", line.rstrip())

    with (folder() / "server.log").open("a+", encoding="utf-8", errors="replace") as file:
        (thread := Thread(target=repeat, args=[file])).start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def state() -> dict[str, Any]:
    """Return the running server's model, with its URL, key and pid once it has loaded."""
    running = folder().exists() and _is_running()
    return _read("order.json") | _read("address.json") if running else {}


def stop() -> bool:
    """End the server, and say whether there was one."""
    with _one_script_at_a_time(STOP_SECONDS):
        running = _is_running()
        _end_server()
    return running


def _describe_model() -> tuple[dict[str, Any], str]:
    """Name all that a server is made from, so that a change to any of it starts a new one.

    The adapter's path is returned apart, since two copies of the package should share a server.
    """
    path = find_model(model_name())
    adapter = find_adapter(path)
    files = [*sorted(Path(__file__).parent.glob("*.py")), TEMPLATE, *filter(None, [adapter])]
    return {
        "name": model_name(),
        "path": str(path.resolve()),
        "build": [version("xllamacpp"), path.stat().st_mtime],
        "code": hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest(),
    }, str(adapter or "")


def was_stopped() -> bool:
    """Say whether `stop` ended the server. One that idled out or died leaves `order.json`."""
    return not (folder() / "order.json").exists()


@contextmanager
def _one_script_at_a_time(seconds: float) -> Iterator[None]:
    lock = FileLock(folder() / "turn.lock")
    try:
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            held = lock.acquire(2)
        except Timeout:
            log.info("Waiting up to %g s for another script that is starting the model.", seconds)
            held = lock.acquire(seconds)
        with held, output.spinner("Loading the model"):
            yield
    except Timeout:
        raise UnavailableError("Another script holds the local model. Resume or end it.") from None
    except OSError as error:
        raise InputError(f"Cannot keep the model warm: {error}. Set LOCAL_KEEP_ALIVE=0.") from error


def _is_running(wait: float = 0.1) -> bool:
    """Say whether a server still holds its lock after `wait` seconds."""
    try:
        with FileLock(folder() / "alive.lock").acquire(wait, poll_interval=0.02):
            return False
    except Timeout:
        return True


def _end_server() -> None:
    _patiently(lambda: (folder() / "order.json").unlink(missing_ok=True))
    if _is_running(STOP_SECONDS):
        pid = _read("address.json").get("pid", "unknown")
        raise UnavailableError(f"The local model (pid {pid}) does not stop. End it yourself.")
    (folder() / "address.json").unlink(missing_ok=True)


def _spawn() -> subprocess.Popen[bytes]:
    env = keyless_environment()
    paths = [str(Path(__file__).resolve().parents[2]), *filter(None, [env.get("PYTHONPATH")])]
    with (folder() / "server.log").open("wb") as output:
        # Detach the server. If it shared our stdout, `script | cat` would never end, and Ctrl-C
        # in the terminal would kill it too.
        return subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=folder(),
            env=env | {"PYTHONPATH": os.pathsep.join(paths)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def _wait_for_address(child: subprocess.Popen[bytes] | None) -> tuple[str, str]:
    while not (address := _read("address.json")):
        if (child is None or child.poll() is not None) and not _is_running():
            path = folder() / "server.log"
            cause = path.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            if child and child.returncode in ILLEGAL_INSTRUCTION:
                cause = "llama.cpp needs a processor with AVX2, and this one seems to lack it."
            elif not cause or (child and child.returncode < 0):
                cause = "it was killed or it crashed, perhaps for lack of memory."
            raise InputError(f"The local model ended while loading: {cause} Its log is {path}.")
        time.sleep(POLL_SECONDS)
    return address["url"], address["key"]


def _read(name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(_patiently((folder() / name).read_bytes)))
    except (FileNotFoundError, ValueError):
        return {}


def _write(name: str, fields: dict[str, Any]) -> None:
    data = json.dumps(fields | {"written": time.time()}).encode()
    _patiently(lambda: save_file(folder() / name, data, mode=0o600))  # The file may hold the key.


def _patiently(action: Callable[[], Any]) -> Any:
    """Retry for two seconds. Windows refuses a file while another process has it open."""
    for _ in range(20):
        with suppress(PermissionError):
            return action()
        time.sleep(POLL_SECONDS)
    return action()


def _serve() -> None:
    """Be the background process: serve until the model is idle, or no longer wanted."""
    with FileLock(folder() / "alive.lock", timeout=2):
        logging.basicConfig(level=logging.INFO, format="%(message)s")
        first, last = _read("order.json"), _read("key.json")
        model = first["model"]["path"], first["adapter"]
        # Reuse the last server's port and key, so that a program's `.env` stays right.
        server = Server(*model, last.get("port", 0), last.get("key", ""))
        _write("key.json", {"port": server.port, "key": server.key})
        _write("address.json", {"url": server.url, "key": server.key, "pid": os.getpid()})
        while (order := _read("order.json")).get("id") == first["id"]:
            idle = time.time() - max(server.last_used, order["written"])
            if idle > 60 * order["minutes"] and not server.busy.locked():
                break
            time.sleep(POLL_SECONDS)
        # End at once. An exit would wait for llama.cpp's threads, on Windows even `os._exit`.
        os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    _serve()
