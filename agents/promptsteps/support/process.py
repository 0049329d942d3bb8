"""Running a command that may hang, wait for input or print without end."""

import codecs
import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Thread, current_thread, main_thread
from typing import IO, Any

from promptsteps.support.privacy import hide_keys, keyless_environment

MAX_COMMAND_SECONDS = 60
KEPT_BYTES = 128 * 1024  # Of each end of the output. That is more than a tool result holds.
# Nobody is there to close an editor or a pager, or to type a password.
UNATTENDED = {"GIT_EDITOR": "true", "GIT_SEQUENCE_EDITOR": "true", "EDITOR": "false"}
UNATTENDED |= {"VISUAL": "false", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"}
UNATTENDED |= {"GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
_REDRAWN_LINE = re.compile(rb"(?<![^\r\n])[^\r\n]*\r+(?=[^\r\n])")  # A progress bar's old frame.

# Windows has no process group to kill, so there a command runs in a job.
SET_QUOTA_AND_TERMINATE = 0x0101  # The rights that joining a job needs.
EXTENDED_LIMITS, KILL_ON_JOB_CLOSE = 9, 0x2000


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
                cleanup.callback(_adopt_on_windows(process.pid))
            kept = bytearray()
            reader = Thread(target=_drain, args=(process.stdout, kept), daemon=True)
            reader.start()
        try:
            code = process.wait(MAX_COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            code = None
    reader.join(1)  # A daemon that left the group may hold the pipe open for ever.
    output = _decode_on_windows(bytes(kept)) if on_windows else kept.decode(errors="replace")
    output = hide_keys(output)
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


def _adopt_on_windows(pid: int) -> Callable[[], None]:
    """Put a process in a job, which its children inherit. Return a function that ends them all."""
    kernel = _kernel()
    kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = ctypes.c_void_p
    job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
    process = ctypes.c_void_p(kernel.OpenProcess(SET_QUOTA_AND_TERMINATE, False, pid))
    # Have Windows end the job if this program dies. These are the 64-bit layout's size and place.
    limits = (ctypes.c_uint32 * 36)()
    limits[4] = KILL_ON_JOB_CLOSE
    kernel.SetInformationJobObject(job, EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
    kernel.AssignProcessToJobObject(job, process)
    kernel.CloseHandle(process)

    def end() -> None:
        kernel.TerminateJobObject(job, 1)
        kernel.CloseHandle(job)

    return end


def _decode_on_windows(output: bytes) -> str:
    """Decode a command's output: UTF-8 from git and the like, or else the console's code page."""
    try:
        # Test only the start. A long output's middle is cut out, perhaps within a character.
        codecs.getincrementaldecoder("utf-8")().decode(output[:65536], final=len(output) < 65536)
        return output.decode(errors="replace")
    except UnicodeError:
        kernel = _kernel()
        return output.decode(f"cp{kernel.GetConsoleOutputCP() or kernel.GetOEMCP()}", "replace")


def _kernel() -> Any:
    return vars(ctypes)["WinDLL"]("kernel32")  # ctypes has this name only on Windows.
