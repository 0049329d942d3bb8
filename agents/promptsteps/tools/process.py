"""Running a command that may hang, wait for input or print without end."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Thread, current_thread, main_thread
from typing import IO

from promptsteps.keys import hide_keys, keyless_environment
from promptsteps.tools import windows

MAX_COMMAND_SECONDS = 60
KEPT_BYTES = 128 * 1024  # Of each end of the output. That is more than a tool result holds.
# Nobody is there to close an editor or a pager, or to type a password.
UNATTENDED = {"GIT_EDITOR": "true", "GIT_SEQUENCE_EDITOR": "true", "EDITOR": "false"}
UNATTENDED |= {"VISUAL": "false", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"}
UNATTENDED |= {"GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
_REDRAWN_LINE = re.compile(rb"(?<![^\r\n])[^\r\n]*\r+(?=[^\r\n])")  # A progress bar's old frame.


def run_command(command: str | list[str], cwd: Path) -> str:
    """Run a shell command or a program. Return its output, after its exit code if it failed."""
    on_windows = sys.platform == "win32"
    if isinstance(command, str) and not on_windows:  # Models write for bash.
        command = [shutil.which("bash") or "/bin/sh", "-c", command]
    with ExitStack() as cleanup:
        # Hold back Ctrl-C and other signals until `cleanup` is set to kill the command. A signal
        # raises an exception, and one raised any earlier would leave the command running.
        with signals_postponed():
            process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                cwd=cwd,
                env=keyless_environment() | UNATTENDED,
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
            reader = Thread(target=_drain, args=(process.stdout, kept), daemon=True)
            reader.start()
        try:
            code = process.wait(MAX_COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            code = None
    reader.join(1)  # A daemon that left the group may hold the pipe open for ever.
    output = hide_keys(windows.decode(bytes(kept)) if on_windows else kept.decode(errors="replace"))
    if code is None:
        raise TimeoutError(f"Timed out, and killed after {MAX_COMMAND_SECONDS} s.\n{output}")
    return f"[exit code {code}]\n{output}" if code else output or "(no output)"


@contextmanager
def signals_postponed() -> Iterator[None]:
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


def _drain(pipe: IO[bytes], kept: bytearray) -> None:
    """Read all the output, or a full pipe would stall the command, but keep only its two ends."""
    with pipe:
        while chunk := pipe.read(65536):
            redrawn = kept.endswith(b"\r") or b"\r" in chunk
            kept += chunk
            if redrawn:
                kept[:] = _REDRAWN_LINE.sub(b"", kept)
            del kept[KEPT_BYTES:-KEPT_BYTES]


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
