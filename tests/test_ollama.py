"""The lessons against a real Ollama, on a loopback port with a home folder of its own."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time

import pytest

from helpers import ROOT, assert_failed, command, execute, write

pytestmark = [
    pytest.mark.local_model,
    pytest.mark.skipif(not shutil.which("ollama"), reason="ollama is not installed"),
]

# Ollama takes a model to have tools if its template mentions them.
TEMPLATE = """TEMPLATE \"""{{ if .Tools }}{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
\"""
PARAMETER temperature 0
PARAMETER num_ctx 2048
"""


@pytest.fixture
def ollama(small_model, workspace, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    env = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], "OLLAMA_HOST": address}
    env["OLLAMA_NO_CLOUD"] = "1"
    with subprocess.Popen(["ollama", "serve"], env=env, stderr=subprocess.DEVNULL) as server:
        try:
            while execute(["ollama", "list"], env=env).returncode and server.poll() is None:
                time.sleep(0.2)
            for name, rest in [("small", TEMPLATE), ("plain", "")]:
                write(workspace, {"Modelfile": f"FROM {small_model}\n{rest}"})
                assert execute(["ollama", "create", name], env=env).returncode == 0
            [row] = re.findall(r"^\| \[Ollama.*", (ROOT / "docs/models.md").read_text(), re.M)
            for name, value in re.findall(r"`(\w+)=(.*?)`", row):
                monkeypatch.setenv(name, value.replace("localhost:11434", address))
            monkeypatch.setenv("ANTHROPIC_MODEL", "small")
            yield
        finally:
            server.terminate()


def test_answers_a_prompt_that_cannot_fit_and_a_model_with_no_tools(ollama, workspace):
    write(workspace, {"AGENTS.md": "## Rules\n- Use Python 3.9\n"})
    question = "Which Python version do the rules say to use?"
    assert execute(command("s01", "Say hello.")).stdout.strip()
    for program in [command("s03"), command("s05"), [sys.executable, ROOT / "public/agent.py"]]:
        result = execute([*program, question])
        assert "3.9" in result.stdout and "warning" not in result.stderr, result
    write(workspace, {"AGENTS.md": "".join(f"- Shelf {n} holds tea.\n" for n in range(400))})
    for program in [command("s03"), [sys.executable, ROOT / "public/agent.py"]]:
        assert_failed(execute([*program, "Say hello."]), 1, "2,048", "OLLAMA_CONTEXT_LENGTH")
    assert "budget of 512" in execute(command("s10", question)).stderr
    assert_failed(execute(command("s01", "q", "--model", "plain")), 1, "can't call tools")
