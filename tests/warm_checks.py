"""Run exercises' checks in forks of one process, which spares each the SDK's two-second import.

test_practice.py covers how the product itself starts a check.
"""

import multiprocessing
import os
import tempfile
from pathlib import Path

from promptsteps.tooling.tutor import grading

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["anthropic", grading.__name__])


def fault(name, file):
    with tempfile.TemporaryDirectory() as folder:
        check = FORKS.Process(target=_check, args=[name, file, Path(folder)], daemon=True)
        check.start()
        check.join(grading.WAIT_SECONDS)
        return Path(folder, "verdict").read_text("utf-8")


def _check(name, file, folder):
    os.environ["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:9"
    (folder / "workspace").mkdir()
    os.chdir(folder / "workspace")
    grading._main(name, file, folder / "verdict")
