"""How long `promptsteps explain` takes on a large repository, start-up included."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = [sys.executable, "-c", "from promptsteps.cli import main; main()", "explain"]


def main(files=100_000):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "repository")
        (root / ".git").mkdir(parents=True)
        for number in range(files // 20):
            folder = root / f"package{number // 100}" / f"module{number}"
            folder.mkdir(parents=True)
            for name in range(20):
                (folder / f"file{name}.py").touch()
        for folder in [root, *root.glob("package*")]:
            (folder / "AGENTS.md").write_text("## Tests\n\nRun them first.\n" * 20, "utf-8")
        env = os.environ | {"HOME": scratch, "USERPROFILE": scratch}
        began = time.perf_counter()
        subprocess.run(COMMAND, cwd=root, env=env, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - began
    print(f"promptsteps explain on {files:,} files, 20 to a folder: {seconds:.2f} s")


if __name__ == "__main__":
    main()
