"""How long a learner waits for s03 after editing AGENTS.md."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from promptsteps import local

ROOT = Path(__file__).resolve().parents[1]
QUESTION = "What is the release branch called?"
BRANCHES = ["saucer", "teapot", "samovar"]


def ask(shop, branch, env):
    """Edit the branch's name, and time s03 from its start to its exit."""
    rules = (ROOT / "public/code/AGENTS.md").read_text().replace("kettle", branch)
    (shop / "AGENTS.md").write_text(rules)
    script = ROOT / "agents/s03_system_prompt.py"
    command = [sys.executable, script, "--local", QUESTION]
    started = time.perf_counter()
    result = subprocess.run(command, cwd=shop, env=env, capture_output=True, text=True, check=True)
    if branch not in result.stdout:
        print(f"  This answer missed the edit: {result.stdout.strip()}")
    return time.perf_counter() - started


def import_seconds():
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import anthropic"], check=True)
    return time.perf_counter() - started


def measure(shop, env):
    print(f"From starting s03 to its exit ({local.model_name()})")
    print(f"  with a new server: {ask(shop, 'kettle', env):.1f} s")
    times = {"a minute later": [], "in the same minute": []}
    for turn, branch in enumerate(BRANCHES, 1):
        if time.time() % 60 > 35:  # Leave room for two runs before the clock moves.
            time.sleep(60 - time.time() % 60)
        for label, name in [("a minute later", branch), ("in the same minute", f"{branch}2")]:
            times[label].append(ask(shop, name, env | {"TZ": f"UTC-0:0{turn}"}))
    for label, each in times.items():
        print(f"  {label}: {median(each):.1f} s")
    print(f"  `import anthropic` alone: {median(import_seconds() for _ in range(3)):.1f} s")


def main():
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"XDG_STATE_HOME": folder, "LOCAL_KEEP_ALIVE": "5"}
        try:
            measure(Path(folder), env)
        finally:
            stop = "from promptsteps.local import background; background.stop()"
            subprocess.run([sys.executable, "-c", stop], env=env, check=True)


if __name__ == "__main__":
    main()
