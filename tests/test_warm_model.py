"""The model's server, between runs. It is the real one, with the small model."""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from helpers import CLI, assert_failed, at_a_terminal, command, execute
from promptsteps import connect
from promptsteps.local import background

pytestmark = pytest.mark.local_model
SAYS_SO = "promptsteps model stop"


@pytest.fixture(autouse=True)
def warm(small_model, monkeypatch):
    monkeypatch.delenv("LOCAL_KEEP_ALIVE")
    yield
    background.stop()


def ask():
    client, model = connect()
    hello = [{"role": "user", "content": "Hello"}]
    return client.messages.create(model=model, max_tokens=2, messages=hello).content[0].text


def connect_elsewhere(**settings):
    program = (
        "import logging, promptsteps; logging.basicConfig(level='INFO');"
        "print(promptsteps.connect().client.base_url)"
    )
    result = execute([sys.executable, "-c", program], env=os.environ | settings)
    assert result.returncode == 0, result.stderr
    return result


def until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("It never happened.")


def test_scripts_that_start_together_share_one_server_and_one_says_so():
    with ThreadPoolExecutor() as pool:  # Each returns only once its pipes are closed.
        results = list(pool.map(lambda _: connect_elsewhere(), range(3)))
    assert len({result.stdout for result in results}) == 1
    assert sum(result.stderr.count(SAYS_SO) for result in results) == 1
    server = psutil.Process(background.state()["pid"])
    assert {each.laddr.ip for each in server.net_connections()} == {"127.0.0.1"}
    assert (background.folder() / "order.json").stat().st_mode & 0o077 == 0

    shown = execute([*CLI, "model"]).stdout
    for words in ("360M-Instruct is running", "Memory: ", "15 idle minutes", "Instruct.gguf"):
        assert words in shown
    assert background.state()["key"] not in shown
    assert execute([*CLI, "model", "stop"]).stdout == "Stopped the local model.\n"
    assert "not running" in execute([*CLI, "model"]).stdout


def test_after_kill_9_whatever_takes_the_port_hears_nothing():
    ask()
    old = background.state()
    os.kill(old["pid"], signal.SIGKILL)
    until(lambda: not background.state())
    with socket.create_server(("127.0.0.1", int(old["url"].rpartition(":")[2]))) as squatter:
        assert ask()  # By the client that was made for the old server.
        squatter.setblocking(False)
        with pytest.raises(BlockingIOError):
            squatter.accept()
    assert background.state()["key"] != old["key"]


def test_stop_spares_whatever_has_taken_the_pid():
    connect()
    os.kill(background.state()["pid"], signal.SIGKILL)
    until(lambda: not background.state())
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        background._write("address.json", {"url": "http://127.0.0.1:9", "pid": bystander.pid})
        assert "not running" in execute([*CLI, "model", "stop"]).stdout
        assert bystander.poll() is None


def test_another_model_or_release_gets_another_server(small_model, monkeypatch):
    connect_elsewhere(LOCAL_MODEL=str(small_model))
    first = background.state()["pid"]
    connect_elsewhere()
    second = background.state()["pid"]
    monkeypatch.setattr(background, "version", lambda _: "newer")
    assert ask()
    assert len({first, second, background.state()["pid"]}) == 3


def test_it_exits_when_idle_but_not_during_an_answer(monkeypatch):
    monkeypatch.setenv("LOCAL_KEEP_ALIVE", "0.02")
    client, model = connect()
    long = [{"role": "user", "content": "tea and " * 200}]
    client.with_options(max_retries=0).messages.create(model=model, max_tokens=2, messages=long)
    until(lambda: not background.state())
    assert ask()


def test_zero_keeps_it_inside_the_script():
    assert SAYS_SO not in connect_elsewhere(LOCAL_KEEP_ALIVE="0").stderr
    assert background.state() == {}


@pytest.mark.parametrize("minutes", ["soon", "-1", "nan"])
def test_a_bad_keep_alive(minutes):
    result = execute(command("s01", "q"), env=os.environ | {"LOCAL_KEEP_ALIVE": minutes})
    assert_failed(result, 2, "LOCAL_KEEP_ALIVE")


def test_a_file_that_will_not_load(workspace):
    (workspace / "junk.gguf").write_text("not a model")
    result = execute(command("s01", "q"), env=os.environ | {"LOCAL_MODEL": "junk.gguf"})
    assert_failed(result, 2, "junk.gguf", "LOCAL_MODEL")


def test_ctrl_c_stops_the_answer_and_not_the_server():
    with at_a_terminal(command("s01", "tea and " * 200), start_new_session=True) as screen:
        screen.until("Loading the model")
        screen.until("Waiting for the answer")
        pid = background.state()["pid"]
        os.killpg(screen.process.pid, signal.SIGINT)
        screen.until("Interrupted")
    assert ask()
    assert background.state()["pid"] == pid
