import os
import resource
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from promptsteps.tooling.tutor import course

ROOT = Path(__file__).resolve().parents[1]
CLI = [sys.executable, "-c", "from promptsteps.cli import main; main()"]
ONE_FILE = ROOT / "public/agent.py"
LESSONS = [script.stem[:3] for script in course.lessons()]


def on_lessons(names):
    """Run a test on each of these lessons. All but the first and the last are `slow`."""
    cases = [pytest.param(n, marks=[pytest.mark.slow] * (n in names[1:-1])) for n in names]
    return pytest.mark.parametrize("lesson", cases)


def every_lesson(first="s01", last="s99"):
    """For a test of the wiring, which each script has for itself."""
    return on_lessons([name for name in LESSONS if first <= name <= last])


def every_copy(first="s01"):
    """For code that s01 to s05 each carry. s06 runs the package's copy, and s15 adds every hook."""
    return on_lessons([name for name in LESSONS if first <= name <= "s06"] + LESSONS[-1:])


def first_and_last(first="s01"):
    """For code that is written once: run it where it arrives, and under all that comes later."""
    return on_lessons([first, LESSONS[-1]])


def needs(program):
    missing = not (shutil.which(program) or os.getenv("PROMPTSTEPS_REQUIRE_PROGRAMS"))
    return pytest.mark.skipif(missing, reason=f"{program} is not installed")


def command(lesson, *arguments):
    chat = ["--chat"] if lesson == "s15" else []  # With no question, s15 would serve.
    script = lesson if isinstance(lesson, Path) else course.find_lesson(lesson)
    return [sys.executable, str(script), *arguments, *chat]


def execute(arguments, timeout=120, **options):
    options.setdefault("input", "")
    return subprocess.run(
        arguments, capture_output=True, encoding="utf-8", timeout=timeout, **options
    )


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def copy_checkout(target):
    """Copy what a clone holds, and so no .env."""
    skipped = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "site", "venv")
    shutil.copytree(ROOT, target, symlinks=True, ignore=skipped)
    shutil.copy(ROOT / ".env.example", target)
    subprocess.run("git init -q && git add .", shell=True, cwd=target, check=True)
    return target


def commit(checkout):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    git = ["git", *author, "commit", "-q", "--no-gpg-sign", "--no-verify", "-m", "Test"]
    subprocess.run(git, cwd=checkout, check=True)
    return checkout


def assert_failed(result, code, *words):
    assert (result.returncode, result.stdout) == (code, ""), result.stderr
    assert "Traceback" not in result.stderr
    error = result.stderr[result.stderr.index("error: ") :]
    for word in words:
        assert word in error


@contextmanager
def full_disk():
    """Let no file grow past 100 bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def until(condition):
    for _ in range(200):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("It never happened.")


class Screen:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self._unread = descriptor, process, b""

    def type(self, line):
        keys = f"{line}\n".encode()
        while keys:  # Read the echo meanwhile, or a long line would fill both buffers.
            keys = keys[os.write(self.descriptor, keys[:512]) :]
            if keys and select.select([self.descriptor], [], [], 0.01)[0]:
                self._unread += os.read(self.descriptor, 65536)

    def until(self, text):
        while text.encode() not in self._unread:
            assert select.select([self.descriptor], [], [], 60)[0], self._unread
            self._unread += os.read(self.descriptor, 4096)
        seen, _, self._unread = self._unread.partition(text.encode())
        return seen.decode() + text


@contextmanager
def at_a_terminal(arguments, **options):
    ours, theirs = os.openpty()
    with subprocess.Popen(
        arguments, stdin=theirs, stdout=theirs, stderr=theirs, **options
    ) as process:
        os.close(theirs)
        try:
            yield Screen(ours, process)
        finally:
            process.kill()
            os.close(ours)
