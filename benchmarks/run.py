"""Print every figure of docs/figures.md, or only those named: `python benchmarks/run.py cache`."""

import os
import platform
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Quickest first. The last four run the local model.
NAMES = ["start_up", "prompt_build", "explain", "masking", "service", "real_prompts", "outlines"]
NAMES += ["re_ask", "cache", "obedience", "ablation"]


def main():
    chosen = sys.argv[1:] or NAMES
    if unknown := set(chosen) - set(NAMES):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(NAMES)}.")
    # No benchmark may see a key, so none can reach the hosted API.
    names = [name for name in os.environ if not name.startswith(("ANTHROPIC_", "CLAUDE"))]
    env = {name: os.environ[name] for name in names} | {"PYTHON_DOTENV_DISABLED": "1"}
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}")
    for name in chosen:
        print(flush=True)
        command = [sys.executable, HERE / f"{name}.py"]
        result = subprocess.run(command, env=env, stderr=subprocess.PIPE, text=True)
        if result.returncode:
            sys.exit(f"{result.stderr}The benchmark {name} failed.")


if __name__ == "__main__":
    main()
