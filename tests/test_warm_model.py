"""The model's server, between runs. Each test runs on a stand-in, and on the real model."""

import os
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from filelock import FileLock

from helpers import CLI, ONE_FILE, assert_failed, at_a_terminal, command, execute, until, write
from promptsteps import RunError, connect, local
from promptsteps.local import background, weights
from promptsteps.tooling.tutor import course

SAYS_SO = "promptsteps model stop"


@pytest.fixture(
    autouse=True, params=["llama", pytest.param("default_model", marks=pytest.mark.local_model)]
)
def warm(request, workspace, monkeypatch):
    request.getfixturevalue(request.param)
    monkeypatch.delenv("LOCAL_KEEP_ALIVE")
    yield
    background.stop()


def ask():
    client, model = connect()
    hello = [{"role": "user", "content": "Hello"}]
    return client.messages.create(model=model, max_tokens=2, messages=hello).content[0].text


def start_elsewhere(**settings):
    result = execute([*CLI, "model", "start"], env=os.environ | settings)
    assert result.returncode == 0, result.stderr
    return result


def test_scripts_that_start_together_share_one_server_and_one_says_so():
    with ThreadPoolExecutor() as pool:  # Each returns only once its pipes are closed.
        results = list(pool.map(lambda _: start_elsewhere(), range(3)))
    assert len({result.stdout for result in results}) == 1
    assert sum(result.stderr.count(SAYS_SO) for result in results) == 1
    server = psutil.Process(background.state()["pid"])
    assert {each.laddr.ip for each in server.net_connections()} == {"127.0.0.1"}
    assert (background.folder() / "key.json").stat().st_mode & 0o077 == 0

    shown = execute([*CLI, "model"]).stdout
    for words in (f"{local.model_name()} is running", "Memory: ", "15 idle minutes", "Files in"):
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


def test_another_model_or_release_gets_another_server(workspace, monkeypatch):
    (workspace / "other.gguf").symlink_to(weights.find_model(local.model_name()))
    start_elsewhere(LOCAL_MODEL="other.gguf")
    first = background.state()["pid"]
    start_elsewhere()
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


def test_zero_keeps_it_inside_the_script(monkeypatch):
    monkeypatch.setenv("LOCAL_KEEP_ALIVE", "0")
    assert ask()
    assert background.state() == {}


@pytest.mark.parametrize("minutes", ["soon", "-1", "nan"])
def test_a_bad_keep_alive(minutes):
    result = execute([*CLI, "model", "start"], env=os.environ | {"LOCAL_KEEP_ALIVE": minutes})
    assert_failed(result, 2, "LOCAL_KEEP_ALIVE")


def test_a_file_that_will_not_load(workspace):
    (workspace / "junk.gguf").write_text("not a model")
    result = execute([*CLI, "model", "start"], env=os.environ | {"LOCAL_MODEL": "junk.gguf"})
    assert_failed(result, 2, "junk.gguf", "LOCAL_MODEL")


def test_ctrl_c_stops_the_answer_and_not_the_server(request):
    if "llama" in request.node.callspec.id:
        pytest.skip("The stand-in answers too soon to be interrupted.")
    with at_a_terminal(command("s01", "tea and " * 200), start_new_session=True) as screen:
        screen.until("Loading the model")
        screen.until("Waiting for the answer")
        pid = background.state()["pid"]
        os.killpg(screen.process.pid, signal.SIGINT)
        screen.until("Interrupted")
    assert ask()
    assert background.state()["pid"] == pid


def test_a_reused_server_takes_a_new_keep_alive_and_has_no_api_key():
    start_elsewhere(ANTHROPIC_API_KEY="made-up")
    assert "ANTHROPIC_API_KEY" not in psutil.Process(background.state()["pid"]).environ()
    start_elsewhere(LOCAL_KEEP_ALIVE="0.001")
    until(lambda: not background.state())


def test_a_server_of_release_50cb049_is_replaced():
    """That server holds alive.lock for as long as order.json holds its key."""
    background.folder().mkdir(parents=True)
    model = {"name": "old", "path": "old.gguf", "template": ""}
    background._write("order.json", {"model": model, "minutes": 15, "key": "old"})
    background._write("address.json", {"url": "http://127.0.0.1:9", "pid": os.getpid()})
    with ThreadPoolExecutor() as pool, FileLock(background.folder() / "alive.lock"):
        starting = pool.submit(start_elsewhere)
        until(lambda: not (background.folder() / "order.json").exists())
    assert ":9\n" not in starting.result().stdout
    assert ask()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import os; os.kill(os.getpid(), 9)", "killed"),
        ("import os; os.kill(os.getpid(), 4)", "AVX2"),
        ("import no_such_dll", "no_such_dll"),
    ],
)
def test_a_death_while_loading_names_its_cause(workspace, code, cause):
    (workspace / "xllamacpp.py").write_text(code)
    result = execute([*CLI, "model", "start"], env=os.environ | {"PYTHONPATH": str(workspace)})
    assert_failed(result, 2, cause, "server.log")


def test_a_copy_of_the_package_shares_the_server(tmp_path):
    shutil.copytree(course.PACKAGE, tmp_path / "copy/promptsteps", copy_function=shutil.copy)
    start_elsewhere()
    first = background.state()["pid"]
    paths = os.pathsep.join([str(tmp_path / "copy"), os.getenv("PYTHONPATH", "")])
    start_elsewhere(PYTHONPATH=paths)
    assert background.state()["pid"] == first


def test_stop_during_an_answer_starts_no_new_server():
    client, model = connect()

    def stop_first(request, call_next):
        background.stop()
        return call_next(request)

    with pytest.raises(RunError, match="was stopped"):
        client.with_middleware(stop_first).messages.create(
            model=model, max_tokens=2, messages=[{"role": "user", "content": "Hello"}]
        )
    assert background.state() == {}


def test_stop_gives_up_on_a_suspended_script(monkeypatch):
    background.folder().mkdir(parents=True)
    monkeypatch.setattr(background, "STOP_SECONDS", 0.1)
    with FileLock(background.folder() / "turn.lock"), pytest.raises(RunError, match="Resume"):
        background.stop()


def test_the_printed_lines_outlast_the_server(workspace):
    lines = start_elsewhere().stdout
    write(workspace, {".env": lines, "agent.py": ONE_FILE.read_text()})
    settings = dict(line.split("=", 1) for line in lines.splitlines())
    background.stop()
    assert_failed(execute(command(workspace / "agent.py", "q")), 1, "promptsteps model start")
    execute(command("s01", "Say hello."), env=os.environ | settings)  # A lesson starts it itself.
    assert background.state()["url"] == settings["ANTHROPIC_BASE_URL"]
    assert start_elsewhere().stdout == lines


def test_a_program_may_fill_the_whole_window():
    client, model = connect()
    assert client.models.retrieve(model).max_input_tokens == 8192


def test_a_script_repeats_the_servers_progress(caplog):
    caplog.set_level("INFO")
    connect()
    with background.showing_progress(), (background.folder() / "server.log").open("a") as log:
        print("Something else\nReading the prompt: 1 of 2", file=log, flush=True)
        until(lambda: "1 of 2" in caplog.text)
    assert "Something else" not in caplog.text
