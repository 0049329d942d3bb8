import os
import resource
import signal
import tracemalloc

import pytest

from helpers import write
from promptsteps import InputError, Tools
from promptsteps.tools import builtin


@pytest.fixture
def tools(workspace):
    return Tools(workspace)


@pytest.mark.parametrize("path", [".env", ".ENV", "a/.env.local", "prod.env", "a/../.env", "link"])
def test_secrets_are_neither_read_nor_written(tools, workspace, path):
    write(workspace, dict.fromkeys([".env", ".ENV", "a/.env.local", "prod.env"], "SECRET"))
    (workspace / "link").symlink_to(".env")
    with pytest.raises(InputError, match="secrets"):
        tools.read_file(path)
    with pytest.raises(InputError, match="secrets"):
        tools.write_file(path, "x")


def test_an_example_file_is_no_secret(tools, workspace):
    write(workspace, {".env.example": "KEY="})
    assert tools.read_file(".env.example") == "KEY="


@pytest.mark.parametrize("path", ["../new", "../workspace2/new", "up/new", "dangling"])
def test_a_write_stays_in_the_workspace(tools, workspace, path):
    (workspace / "up").symlink_to("..")
    (workspace / "dangling").symlink_to("../new")
    with pytest.raises(InputError, match="outside"):
        tools.write_file(path, "x")
    assert list(workspace.parent.iterdir()) == [workspace]


def test_a_write_keeps_the_mode_and_the_link(tools, workspace):
    write(workspace, {"bin/run": "old"})
    (workspace / "bin/run").chmod(0o750)
    (workspace / "link").symlink_to("bin/run")
    tools.write_file("link", "新\r\n")
    assert (workspace / "bin/run").read_bytes() == "新\r\n".encode()
    assert (workspace / "bin/run").stat().st_mode & 0o777 == 0o750


def test_a_write_that_runs_out_of_room_leaves_the_old_file(tools, workspace):
    write(workspace, {"a.txt": "old"})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            tools.write_file("a.txt", "new" * 1000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(p.name, p.read_text()) for p in workspace.iterdir()] == [("a.txt", "old")]


@pytest.mark.parametrize(
    ("tool", "argument"), [("shell", "head -c 500000000 /dev/zero"), ("read_file", "big.txt")]
)
def test_a_huge_result_is_cut_and_never_held(tools, workspace, tool, argument):
    write(workspace, {"big.txt": "茶" * 5_000_000})
    tracemalloc.start()
    result = getattr(tools, tool)(argument)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(result) == 30_000
    assert result.endswith("30,000 characters.]")
    assert peak < 2_000_000


def test_a_timeout_kills_the_children_too(tools, workspace, monkeypatch):
    monkeypatch.setattr(builtin, "MAX_COMMAND_SECONDS", 1)
    os.mkfifo("alive")
    watcher = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(TimeoutError, match="started"):
        tools.shell("(echo hi; sleep 600) > alive & echo started; wait")
    os.set_blocking(watcher, True)
    with os.fdopen(watcher) as pipe:
        assert pipe.read() == "hi\n"  # The pipe ends only when its writer is dead.
