"""How long s01 to s03 take to start, against the SDK's import, which they can't avoid."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from promptsteps.tooling.tutor import course

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from fake_api import KEY, FakeApi, says  # noqa: E402

ROUNDS = 15


def run_python(api, *arguments):
    """Return when the process started, and when it ended."""
    env = {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": KEY, "PYTHON_DOTENV_DISABLED": "1"}
    command = [sys.executable, *arguments]
    started = time.perf_counter()
    subprocess.run(command, cwd=ROOT / "public/code", env=env, capture_output=True, check=True)
    return started, time.perf_counter()


def to_exit(api, *arguments):
    started, ended = run_python(api, *arguments)
    return ended - started


def to_first_request(api, script):
    arrivals = []

    def reply(_):
        arrivals.append(time.perf_counter())
        return says("Hello.")

    api.script(reply)
    started, _ = run_python(api, script, "Hello")
    return arrivals[0] - started


def one_round(api):
    # `os._exit` leaves out Python's clean-up, which a first request doesn't wait for either.
    seconds = {"import": to_exit(api, "-c", "import anthropic, os; os._exit(0)")}
    for script in course.lessons()[:3]:
        seconds[script.stem[:3], "first request"] = to_first_request(api, script)
        seconds[script.stem[:3], "--show-prompt"] = to_exit(api, script, "--show-prompt")
    return seconds


def main():
    with FakeApi() as api:
        one_round(api)  # Fills the bytecode and disk caches.
        rounds = [one_round(api) for _ in range(ROUNDS)]
    seconds = {key: median(each[key] for each in rounds) for key in rounds[0]}
    base = seconds.pop("import")
    print(f"Start-up, as a ratio to `import anthropic` ({base:.2f} s)")
    for (lesson, what), took in seconds.items():
        print(f"  {lesson} {what}: {took / base:.2f} ({took:.2f} s)")


if __name__ == "__main__":
    main()
