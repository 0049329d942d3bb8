"""How long a learner waits for s03 after editing AGENTS.md, beside the first release."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from promptsteps import local

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "e721060"
QUESTION = "What is the release branch called?"
BRANCHES = ["saucer", "teapot", "samovar"]


def ask(checkout, shop, branch, env, *options):
    """Edit the branch's name, and time s03 from its start to its exit."""
    rules = (ROOT / "public/code/AGENTS.md").read_text().replace("kettle", branch)
    (shop / "AGENTS.md").write_text(rules)
    script = checkout / "agents/s03_system_prompt.py"
    command = [sys.executable, script, "--local", *options, QUESTION]
    started = time.perf_counter()
    result = subprocess.run(command, cwd=shop, env=env, capture_output=True, text=True, check=True)
    if branch not in result.stdout:
        sys.exit(f"The answer missed the edit: {result.stdout}")
    return time.perf_counter() - started, result.stderr


def import_seconds():
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import anthropic"], check=True)
    return time.perf_counter() - started


def measure(folder, env):
    old, shop = folder / "old", folder / "shop"
    shop.mkdir()
    subprocess.run(["git", "archive", "-o", folder / "old.tar", RELEASE], cwd=ROOT, check=True)
    shutil.unpack_archive(folder / "old.tar", old)
    print(f"From starting s03 to its exit ({local.model_name()})")
    print(f"  first run, which loads the model: {ask(ROOT, shop, 'kettle', env)[0]:.1f} s")
    times = {RELEASE: [], "a minute later": [], "in the same minute": []}
    tokens = {}
    for turn, branch in enumerate(BRANCHES, 1):
        times[RELEASE].append(ask(old, shop, branch, env)[0])
        if time.time() % 60 > 35:  # Leave room for two runs before the clock moves.
            time.sleep(60 - time.time() % 60)
        for label, name in [("a minute later", branch), ("in the same minute", f"{branch}2")]:
            seconds, shown = ask(ROOT, shop, name, env | {"TZ": f"UTC-0:0{turn}"}, "--verbose")
            times[label].append(seconds)
            read = re.findall(r"the local model: input_tokens=(\d+)", shown)
            written = re.findall(r" output_tokens=(\d+)", shown)
            tokens[label] = f", {sum(map(int, read))} tokens read, {sum(map(int, written))} written"
    for label, each in times.items():
        share = median(each) / median(times[RELEASE])
        print(f"  {label}: {median(each):.1f} s, {share:.2f} of {RELEASE}{tokens.get(label, '')}")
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
