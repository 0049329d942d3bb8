import importlib
import io
import json
import logging
import os
import runpy
import signal
import sys
from subprocess import CompletedProcess

import pytest
from hypothesis import HealthCheck, settings
from platformdirs import user_cache_dir

from browsing import base, browser, site, tab  # noqa: F401
from fake_api import KEY, FakeApi
from helpers import ROOT, command, write
from promptsteps import Agent, ContextBuilder, ToolRegistry, Tools, add_builders
from promptsteps.cli import main
from promptsteps.local import DEFAULT_MODEL, weights
from promptsteps.support import endpoint, privacy, window

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell script's background job ignores Ctrl-C, and so would every lesson that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Under `nohup` the lessons would inherit an ignored SIGHUP too. A handler that does nothing still
# lets pytest outlive its terminal, and the programs that it starts get the default back.
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("local_model") or "browser" in item.fixturenames:
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """No test sees the user's keys, profiles or .env, and none can reach the hosted API."""
    for name in list(os.environ):
        if name.startswith(
            (
                "ANTHROPIC_",
                "CLAUDE",
                "CODEX_",
                "GEMINI_",
                "CONTEXT_W",
                "MODEL_TIMEOUT",
                "LOCAL_",
                "XDG_STATE",
                "FORCE_COLOR",
                "OTEL_",
                "REDIS_",
            )
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", user_cache_dir())  # The model cache is shared.
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("PYTHON_DOTENV_DISABLED", "1")
    monkeypatch.setenv("LOCAL_KEEP_ALIVE", "0")
    endpoint.choose()
    window._ollama_windows.clear()  # Another test's server may have had the same port.
    privacy.known.clear()
    yield
    log = logging.getLogger("promptsteps")
    log.handlers, log.propagate = [], True
    logging.setLogRecordFactory(logging.LogRecord)


@pytest.fixture
def api(monkeypatch):
    with FakeApi() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        yield server
    assert server.rejected == []


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    folder = tmp_path.resolve() / "workspace"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def run(api, workspace, monkeypatch, capsys):
    """Run a lesson as `__main__` in this process, which spares each test the SDK's import."""

    def run(lesson, *arguments, stdin=""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "argv", command(lesson, *arguments)[1:])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(sys.argv[0], run_name="__main__")
        return CompletedProcess(sys.argv, stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def context(workspace):
    registry = ToolRegistry()
    registry.register(Tools(workspace).read_file)
    return ContextBuilder(workspace, registry)


@pytest.fixture
def agent(api, context):
    add_builders(context)
    return Agent(context.registry, context)


@pytest.fixture
def default_model(workspace):
    return weights.find_model(DEFAULT_MODEL)


@pytest.fixture
def small_model(monkeypatch, workspace):
    monkeypatch.setenv("LOCAL_MODEL", name := "HuggingFaceTB/SmolLM2-360M-Instruct")
    return weights.find_model(name)


@pytest.fixture
def llama(monkeypatch, tmp_path):
    """Put a stand-in in llama.cpp's place, here and in any process that the test starts."""
    (tmp_path / "model.gguf").write_bytes(b"GGUF")
    monkeypatch.setenv("LOCAL_MODEL", str(tmp_path / "model.gguf"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/stand_in"))
    module = importlib.reload(importlib.import_module("stand_in.xllamacpp"))
    monkeypatch.setitem(sys.modules, "xllamacpp", module)
    return module


@pytest.fixture
def explain(workspace, monkeypatch, capsys):
    """Write files into a repository, and run `promptsteps explain` there."""

    def explain(files, *arguments, code=0, git=True):
        write(workspace, ({".git/HEAD": ""} if git else {}) | files)
        monkeypatch.setattr(sys, "argv", ["promptsteps", "explain", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert stop.value.code in ((0, 1) if code is None else [code]) and not err, out
        if "--json" not in arguments:
            return out
        assert json.loads(out)["root"] == str(workspace)
        return {row["path"]: row for row in json.loads(out)["files"]}

    return explain
