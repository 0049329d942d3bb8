"""Whole journeys for Windows Python. `.ci/windows` runs them under Wine.

python tests/windows_journeys.py MODEL.gguf
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from fake_api import FakeApi, Reply, results_of, says, system_of, use

ROOT = Path(__file__).resolve().parents[1]
CLI = "-c", "from promptsteps.cli import main; main()"
HOME = Path(tempfile.mkdtemp())
SHOP = HOME / "茶 shop"
ENV = {k: v for k, v in os.environ.items() if not k.startswith(("ANTHROPIC_", "CLAUDE"))}
ENV |= {"PYTHONPATH": str(ROOT / "agents"), "PYTHON_DOTENV_DISABLED": "1"}
# So small a model may never end its answer, which a lesson would report as an error.
ASK = """import promptsteps
client, model = promptsteps.connect()
question = {"role": "user", "content": "What is the capital of France?"}
print(client.messages.create(model=model, max_tokens=20, messages=[question]).content[0].text)"""


def python(*arguments, code=0, **settings):
    """Run Python in the shop, and return its stdout. A pipe left open would time out."""
    result = subprocess.run(
        [sys.executable, *arguments],
        cwd=SHOP if SHOP.exists() else HOME,
        env=ENV | settings,
        input="",
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout


def practise_and_check():
    python(*CLI, "practice", SHOP)
    for name in ("s01_send_result", "s03_git_branch"):
        assert "still to be filled" in python(*CLI, "check", name, code=1)
        (SHOP / f"exercises/{name}.py").write_text(python(*CLI, "solution", name), "utf-16")
        assert "passes" in python(*CLI, "check", name)
    assert "+class ContextBuilder" in python(*CLI, "diff", "s02", "s03")


def s03_with_each_tool():
    (SHOP / "AGENTS.md").write_text("用中文回答\n", "utf-16")
    (SHOP / "note.txt").write_text("old\n")
    # Wine's own `echo` writes another code page than Windows's, so write the console's here.
    (SHOP / "print.py").write_text("import os; os.write(1, 'café'.encode('oem'))", "utf-8")
    acts = [
        use("read_file", path="skills\\discounts\\SKILL.md"),
        use("edit_file", path="note.txt", old="old", new="one\ntwo"),
        use("shell", command=f'"{sys.executable}" print.py'),
    ]
    with FakeApi() as api:
        api.script(Reply(acts, "tool_use"), says("好 → done"))
        answer = python("agents/s03_system_prompt.py", "--yes", "q", ANTHROPIC_BASE_URL=api.url)
    read, _, ran = (result["content"] for result in results_of(api.requests[1]))
    assert (answer, ran.strip(), "STEEP" in read) == ("好 → done\n", "café", True), (answer, ran)
    assert (SHOP / "note.txt").read_bytes() == b"one\r\ntwo\r\n"
    assert "用中文回答" in system_of(api.requests[0])


def a_command_is_killed_with_its_children():
    child = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(300)"
    (SHOP / "child.py").write_text(child)
    program = (
        "import sys; from promptsteps.support import process; process.MAX_COMMAND_SECONDS = {}\n"
        "try: process.run_command(sys.argv[1], '.')\nexcept TimeoutError: print('killed')"
    )
    command = f'"{sys.executable}" child.py'
    assert python("-c", program.format(5), command) == "killed\n"
    assert_ends(int((SHOP / "pid").read_text()))

    (SHOP / "pid").unlink()
    with subprocess.Popen(
        [sys.executable, "-c", program.format(300), command], cwd=SHOP, env=ENV
    ) as script:
        while not ((SHOP / "pid").exists() and (pid := (SHOP / "pid").read_text())):
            time.sleep(0.5)
        script.kill()  # As when its window is closed.
    assert_ends(int(pid))


def explain():
    (SHOP / "api/.claude/rules").mkdir(parents=True)
    (SHOP / "api/.claude/rules/a.md").write_text("See @gone.md\n")
    files = json.loads(python(*CLI, "explain", "--json", "--as", "claude"))["files"]
    assert {"api/.claude/rules/a.md": "on demand"}.items() <= {
        (row["path"], row["fate"]) for row in files
    }
    assert "api/.claude/rules/a.md: the import" in python(*CLI, "explain", "--check", code=1)


def the_local_model_starts_answers_and_stops():
    ENV["LOCAL_MODEL"] = sys.argv[1]
    assert "Paris" in python("-c", ASK)
    pid = int(python(*CLI, "model").partition("(pid ")[2].partition(")")[0])
    assert "Stopped" in python(*CLI, "model", "stop")
    assert_ends(pid)
    python(*CLI, "model", "start", LOCAL_KEEP_ALIVE="0.2")
    assert_ends(int(python(*CLI, "model").partition("(pid ")[2].partition(")")[0]))


def assert_ends(pid):
    for _ in range(60):
        if pid not in psutil.pids():
            return
        time.sleep(0.5)
    raise AssertionError(f"Process {pid} is still running.")


if __name__ == "__main__":
    for journey in (
        practise_and_check,
        s03_with_each_tool,
        a_command_is_killed_with_its_children,
        explain,
        the_local_model_starts_answers_and_stops,
    ):
        try:
            journey()
        finally:  # Under Wine, a server that is left would hold our output open.
            python(*CLI, "model", "stop")
        print("passed:", journey.__name__, flush=True)
