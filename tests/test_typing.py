"""Asking at a real pseudo-terminal."""

import os
import readline
import select
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from ctypes.util import find_library

import psutil
import pytest

from fake_api import calls, last_text, says
from helpers import at_a_terminal, command, until

pytestmark = pytest.mark.slow
UP, LEFT, BACKSPACE = "\x1b[A", "\x1b[D", "\x7f"


@pytest.fixture
def session(api, workspace, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    api.script(says("Noted."))

    @contextmanager
    def session(arguments):
        # libedit passes a Ctrl-C on to its whole process group, which must not be pytest's.
        with at_a_terminal(arguments, start_new_session=True) as screen:
            screen.until("? ")
            yield screen

    return session


def test_editing_history_long_lines_and_pastes(session, api):
    typed = {
        f"ac{LEFT}b": "abc",
        UP + "d": "abcd",
        f"茶叶店{BACKSPACE}": "茶叶",
        "x" * 5000: "x" * 5000,
        "\x1b[200~one\n\texit\n\nthree\x1b[201~": "one\n\texit\n\nthree",
        "unmarked\npaste": "unmarked\npaste",
    }
    if "libedit" in readline.__doc__:  # It never asks a terminal to mark a paste.
        typed = {keys: text for keys, text in typed.items() if "[200~" not in keys}
    with session(command("s01")) as screen:
        for keys in typed:
            screen.type(keys)
            screen.until("Noted.")
            screen.until("? ")
    assert [last_text(request) for request in api.requests] == list(typed.values())


@pytest.mark.parametrize(("lesson", "word"), [("s01", "exit"), ("s06", "quit"), ("s01", "\x04")])
def test_the_commands(session, api, lesson, word):
    with session(command(lesson)) as screen:
        for line, shown in [
            ("/help", "/prompt"),
            ("/prompt", "You are a coding assistant"),
            ("first", "Noted."),
            ("/new", "afresh" if lesson == "s01" else "New conversation"),
            ("/etc/hosts", "Noted."),
        ]:
            screen.type(line)
            screen.until(shown)
            screen.until("? ")
        screen.type(word)
        assert screen.process.wait(60) == 0
    assert [len(request["messages"]) for request in api.requests] == [1, 1]


def test_stdout_is_still_the_answers_alone(session, api, workspace):
    with session(["sh", "-c", f"{shlex.join(command('s01'))} > out"]) as screen:
        screen.type(f"ac{LEFT}b")
        screen.until("Waiting for the answer")
        screen.until("? ")
        screen.type("exit")
        screen.process.wait(60)
    assert (last_text(api.requests[0]), (workspace / "out").read_text()) == ("abc", "Noted.\n")


def test_piped_lines_are_questions_whatever_they_say(run, api):
    lines = ["exit", "/help", "/prompt", "/new", "quit"]
    run("s03", stdin="\n".join(lines))
    assert [last_text(request) for request in api.requests] == lines


def test_lines_typed_during_an_answer_and_ctrl_c_on_a_half_typed_one(session, api):
    asked, typed = threading.Event(), threading.Event()
    api.script(lambda _: asked.set() or (typed.wait(60) and says("Noted.")))
    with session(command("s01")) as screen:
        os.write(screen.descriptor, b"half")
        screen.until("half")
        # Python's readline misses a signal that comes between its echo and its wait for a key.
        until(lambda: psutil.Process(screen.process.pid).status() == psutil.STATUS_SLEEPING)
        screen.process.send_signal(signal.SIGINT)
        screen.until("? ")
        screen.type("one")
        assert asked.wait(60)
        screen.type("four\nexit")
        typed.set()
        assert screen.process.wait(60) == 0
    assert [last_text(request) for request in api.requests] == ["one", "four"]


def test_a_command_ends_when_the_terminal_is_closed(session, api, workspace):
    os.mkfifo("held")
    api.script(calls("shell", command="sleep 300 > held"))
    with session(command("s02", "--yes")) as screen:
        screen.type("q")
        with (workspace / "held").open() as held:
            screen.process.send_signal(signal.SIGHUP)
            assert select.select([held], [], [], 30)[0]  # The pipe closes when `sleep` ends.


@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_a_second_signal_lets_the_clean_up_finish(name):
    program = f"""
import signal
from promptsteps.support.session import quiet_exit
with quiet_exit():
    try:
        signal.raise_signal(signal.{name})
    finally:
        signal.raise_signal(signal.{name})
        print("cleaned up")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (128 + signal.Signals[name], "cleaned up\n")


@pytest.mark.parametrize("library", ["readline", "edit"])
@pytest.mark.parametrize("half", ["", "half"])
def test_ctrl_c_on_an_empty_line_ends_the_run(session, monkeypatch, library, half):
    if library == "edit":  # This is what a Mac's Python has.
        monkeypatch.setenv("LD_PRELOAD", find_library("edit") or pytest.skip("No libedit."))

    def ctrl_c():
        until(lambda: psutil.Process(screen.process.pid).status() == psutil.STATUS_SLEEPING)
        screen.process.send_signal(signal.SIGINT)

    with session(command("s01")) as screen:
        screen.type("one")
        screen.until("Noted.")
        screen.until("? ")
        if half:
            os.write(screen.descriptor, half.encode())
            screen.until(half)
            ctrl_c()
            screen.until("? ")
        ctrl_c()
        assert screen.process.wait(60) == 130
