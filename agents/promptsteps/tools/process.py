"""Running a command that may hang, wait for input or print without end."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Thread, current_thread, main_thread
from typing import IO

from promptsteps.keys import keyless_environment
from promptsteps.tools import windows


def run_command(command: str, cwd: Path, seconds: float, keep_bytes: int) -> tuple[int | None, str]:
    """Return the exit code (None after a timeout) and the start of the output."""
    on_windows = sys.platform == "win32"
    with ExitStack() as cleanup:
        # Hold back Ctrl-C and other signals until `cleanup` is set to kill the command. A signal
        # raises an exception, and one raised any earlier would leave the command running.
        with _signals_postponed():
            process = subprocess.Popen(
                command,
                shell=True,
                cwd=cwd,
                env=keyless_environment(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,
            )
            cleanup.callback(_kill_group, process)
            if on_windows:
                cleanup.callback(windows.adopt(process.pid))
            kept = bytearray()
            reader = Thread(target=_drain, args=(process.stdout, kept, keep_bytes), daemon=True)
            reader.start()
        try:
            code = process.wait(seconds)
        except subprocess.TimeoutExpired:
            code = None
    reader.join(1)  # A daemon that left the group may hold the pipe open for ever.
    return code, windows.decode(bytes(kept)) if on_windows else kept.decode(errors="replace")


@contextmanager
def _signals_postponed() -> Iterator[None]:
    """Run Python's signal handlers after the block, for the signals that come during it."""
    caught: list[int] = []
    handlers = {}
    try:
        if current_thread() is main_thread():  # Handlers interrupt no other thread.
            for number in signal.valid_signals():
                if callable(handler := signal.getsignal(number)):
                    handlers[number] = handler
                    signal.signal(number, lambda number, _: caught.append(number))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for came in caught:
            signal.raise_signal(came)


def _drain(pipe: IO[bytes], kept: bytearray, limit: int) -> None:
    # Read on past the limit, or a full pipe would stall the command halfway through its work.
    with pipe:
        while chunk := pipe.read(65536):
            kept += chunk[: limit - len(kept)]


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
