"""Running a command that may hang, wait for input or print without end."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import IO

from promptsteps.keys import keyless_environment
from promptsteps.tools import windows


def run_command(command: str, cwd: Path, seconds: float, keep_bytes: int) -> tuple[int | None, str]:
    """Return the exit code (None after a timeout) and the start of the output."""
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
    on_windows = sys.platform == "win32"
    end_job = windows.adopt(process.pid) if on_windows else None
    kept = bytearray()
    reader = Thread(target=_drain, args=(process.stdout, kept, keep_bytes), daemon=True)
    try:
        reader.start()
        code = process.wait(seconds)
    except subprocess.TimeoutExpired:
        code = None
    finally:
        if end_job:
            end_job()
        _kill_group(process)
    reader.join(1)  # A daemon that left the group may hold the pipe open for ever.
    return code, windows.decode(bytes(kept)) if on_windows else kept.decode(errors="replace")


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
