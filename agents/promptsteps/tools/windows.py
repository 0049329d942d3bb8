"""What running a command needs on Windows, which has no process groups to kill."""

import codecs
import ctypes
from collections.abc import Callable
from typing import Any

SET_QUOTA_AND_TERMINATE = 0x0101  # The rights that joining a job needs.
EXTENDED_LIMITS, KILL_ON_JOB_CLOSE = 9, 0x2000


def adopt(pid: int) -> Callable[[], None]:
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


def decode(output: bytes) -> str:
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
