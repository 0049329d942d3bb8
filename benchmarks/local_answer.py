"""How long a learner waits for s03 on the local model, once it is downloaded."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from promptsteps import course
from promptsteps.model import endpoint

WORKSPACE = Path(__file__).resolve().parents[1] / "public/code"
QUESTION = "What is the release branch called?"
RUNS = 3


def seconds_to_answer():
    script = course.find_lesson("s03")
    started = time.perf_counter()
    command = [sys.executable, script, "--local", "--workspace", WORKSPACE, QUESTION]
    subprocess.run(command, stdout=sys.stderr, check=True)
    return time.perf_counter() - started


def main():
    seconds_to_answer()  # Downloads the model if need be, and fills the disk cache.
    times = [seconds_to_answer() for _ in range(RUNS)]
    print(f"From starting s03 to its answer ({endpoint.local_model()})")
    print(f"  {median(times):.0f} s ({min(times):.0f} to {max(times):.0f} s in {RUNS} runs)")


if __name__ == "__main__":
    main()
