"""How long a learner waits for the local model, from a script's start to its exit.

python benchmarks/re_ask.py [CHECKOUT]

Name the folder of another checkout to time that one.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from promptsteps import local
from promptsteps.local.weights import find_model

ROOT = Path(__file__).resolve().parents[1]
RULES = (ROOT / "public/code/AGENTS.md").read_text()
LONG_RULES = RULES + "".join(
    f"- Supplier {n} delivers on day {n % 28 + 1} of the month, and is paid by bank transfer.\n"
    for n in range(62)
)
QUESTION = "What is the release branch called?"
CHAT = [
    QUESTION,
    "Which Python version do we use?",
    "How are prices stored?",
    "When does the shop open?",
    "Is it open on Mondays?",
    "Which command runs the tests?",
    "May I push my changes?",
    "What does oolong cost? See shop.py.",
    "And two of them?",
    "What was my first question?",
]


class Learner:
    """Someone who has just downloaded the model, and has never started it."""

    def __init__(self, checkout, folder):
        self.checkout, self.shop, self.minute = checkout, folder, 0
        model = find_model(local.model_name())
        (folder / ".cache/promptsteps").mkdir(parents=True)
        (folder / ".cache/promptsteps" / model.name).symlink_to(model)
        for name in ("shop.py", "hours.txt"):
            (folder / name).write_bytes((ROOT / "public/code" / name).read_bytes())
        homes = {"XDG_STATE_HOME": f"{folder}/.state", "XDG_CACHE_HOME": f"{folder}/.cache"}
        self.env = os.environ | homes | {"PYTHONPATH": str(checkout / "agents")}

    def run(self, *arguments, typed=""):
        # A new time zone moves the clock on, as it would have while the learner made an edit.
        self.minute += 1
        env = self.env | {"TZ": f"UTC-0:{self.minute:02}"}
        options = {"cwd": self.shop, "env": env, "input": typed, "text": True}
        started = time.perf_counter()
        result = subprocess.run([sys.executable, *arguments], capture_output=True, **options)
        if result.returncode:
            sys.exit(result.stderr)
        return time.perf_counter() - started, result.stdout

    def edit_and_ask(self, branch, rules=RULES):
        (self.shop / "AGENTS.md").write_text(rules.replace("kettle", branch))
        seconds, answer = self.run(
            self.checkout / "agents/s03_system_prompt.py", "--local", QUESTION
        )
        if branch not in answer:
            print(f"  This answer missed the edit: {answer.strip()}")
        return seconds

    def chat(self):
        (self.shop / "AGENTS.md").write_text(RULES)
        return self.run(self.checkout / "agents/s05_cache.py", "--local", typed="\n".join(CHAT))[0]

    def server_bytes(self):
        address = json.loads((self.shop / ".state/promptsteps/model/address.json").read_bytes())
        return psutil.Process(address["pid"]).memory_info().rss

    def stop(self):
        self.run("-c", "from promptsteps.local import background; background.stop()")


def measure(learner):
    print(f"From a script's start to its exit ({local.model_name()})")
    print(f"  the first answer after the download: {learner.edit_and_ask('kettle'):.1f} s")
    times = [learner.edit_and_ask(branch) for branch in ("saucer", "teapot", "samovar")]
    print(f"  after an edit: {median(times):.1f} s")
    print(f"  with a 5 KB AGENTS.md: {learner.edit_and_ask('caddy', LONG_RULES):.1f} s")
    print(f"  ten questions in one conversation of s05: {learner.chat():.1f} s")
    print(f"  the server's memory: {learner.server_bytes() / 1e9:.2f} GB")
    print(f"  `import anthropic` alone: {learner.run('-c', 'import anthropic')[0]:.1f} s")


def main(checkout=ROOT):
    with tempfile.TemporaryDirectory() as folder:
        learner = Learner(Path(checkout).resolve(), Path(folder))
        try:
            measure(learner)
        finally:
            learner.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
