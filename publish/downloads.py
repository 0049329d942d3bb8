"""The course as an archive and a wheel. Both hold the last commit, and so never a .env."""

import subprocess
import sys

from places import PAGES, ROOT, relative, words

ARCHIVE = "downloads/promptsteps.zip"


def write() -> None:
    folder, archive = PAGES / "downloads", PAGES / ARCHIVE
    folder.mkdir(parents=True)
    git = ["git", "archive", "--prefix=promptsteps/", f"--output={archive}", "HEAD"]
    subprocess.run(git, cwd=ROOT, check=True)
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--disable-pip-version-check", archive], cwd=folder, check=True)


def fragment(page: str) -> str:
    [wheel] = PAGES.glob("downloads/*.whl")
    links = {"archive": relative(ARCHIVE, page), "wheel": relative(f"downloads/{wheel.name}", page)}
    return str(words(page)["downloads"]).format_map(links)
