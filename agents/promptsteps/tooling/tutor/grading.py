"""Running one exercise's check in a process of its own. Only a check that ends well passes."""

import io
import os
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from types import ModuleType

from promptsteps.support.errors import InputError
from promptsteps.support.files import read_text
from promptsteps.support.privacy import keyless_environment
from promptsteps.tooling.tutor import course
from promptsteps.tooling.tutor.checking import WrongAnswerError, raise_what_is_skipped, script
from promptsteps.tooling.tutor.course import PACKAGE

# A check stops an endless loop after this much processor time, not counting imports. A limit by
# the clock would fail a right answer on a busy machine.
WORK_SECONDS = 5
WAIT_SECONDS = 120  # Code that waits for ever uses no processor time, so the clock stops that.
SCREEN_CHARS = 1500
ENDLESS = "It ran for too long, so it was stopped. Is a loop endless?"


def fault(name: str, file: Path) -> str:
    """Say what is wrong with the learner's file. An empty string is a pass."""
    # Withhold the key, so that a client that the learner makes can reach no real model.
    env = keyless_environment()
    env |= {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "PYTHON_DOTENV_DISABLED": "1"}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        verdict, workspace = Path(folder, "verdict"), Path(folder, "workspace")
        workspace.mkdir()
        try:
            subprocess.run(
                [sys.executable, "-m", __name__, name, file.absolute(), verdict],
                cwd=workspace,
                env=env | {"PYTHONPATH": str(PACKAGE.parent)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=WAIT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return ENDLESS
        return verdict.read_text("utf-8") if verdict.exists() else "It ended before its check did."


class _Exercise(ModuleType):
    """The learner's file as a module. A name that it lacks is a wrong answer, not our bug."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        raise WrongAnswerError(f"Expected the file to define `{name}`, and it doesn't.")


def _check(name: str, file: Path) -> str:
    script()
    raise_what_is_skipped()
    sys.modules[name] = exercise = _Exercise(name)
    exercise.__file__ = str(file)
    sys.argv = [str(file), "Do you sell assam?"]  # As when the learner runs it.
    sys.path.append(str(file.parent))
    try:
        exec(compile(read_text(file), file, "exec"), vars(exercise))
        course.check_of(name)(exercise)
    except WrongAnswerError as error:
        return str(error)
    except SyntaxError as error:
        where = traceback.FrameSummary(str(file), error.lineno, "", line=error.text)
        return f"{type(error).__name__}: {error.msg}{_place(file, [where])}"
    except BaseException as error:  # `sys.exit(0)` too.
        frames = traceback.extract_tb(error.__traceback__)
        place = _place(file, frames)
        if place and frames[-1].filename != str(file):
            place += "\n  It failed inside something that this line calls. Check what you pass."
        if isinstance(error, NotImplementedError):
            return f"The gap is still to be filled.{place}"
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return f"{kind}{error}{place}"
    return ""


def _place(file: Path, frames: list[traceback.FrameSummary]) -> str:
    own = [frame for frame in frames if frame.filename == str(file)]
    return f"\n  exercises/{file.name}, line {own[-1].lineno}: {own[-1].line}" if own else ""


class _Printed(io.StringIO):
    """Keeps the start of what the learner's code prints."""

    def write(self, text: str) -> int:
        return super().write(text) if self.tell() <= SCREEN_CHARS else len(text)


def _one_screen(text: str) -> str:
    start = "\n".join(text[:SCREEN_CHARS].split("\n")[:20])
    return start if start == text else f"{start} [...]"


def _main(name: str, file: Path, verdict: Path) -> None:
    sys.stdout = sys.stderr = printed = _Printed()

    def end(words: str) -> None:
        words = _one_screen(words)
        if words and (output := printed.getvalue().rstrip()):
            words += f"\n\nYour code printed:\n{_one_screen(output)}"
        verdict.write_text(words, "utf-8", errors="backslashreplace")
        os._exit(0)  # The learner's threads may still be running.

    def watch() -> None:
        worked = 0.0
        while worked < WORK_SECONDS:
            before = time.process_time()
            time.sleep(0.2)
            frame = sys._current_frames()[threading.main_thread().ident or 0]
            stack = traceback.extract_stack(frame)
            if not any("<frozen importlib" in each.filename for each in stack):
                worked += time.process_time() - before
        end(ENDLESS + _place(file, stack))

    threading.Thread(target=watch, daemon=True).start()
    end(_check(name, file))


if __name__ == "__main__":
    _main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
