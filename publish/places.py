"""Where the site's files are. A name is a path from the root, in the checkout and on the site."""

import posixpath
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PAGES, SITE = ROOT / "build/pages", ROOT / "site"
WORDS = tomllib.loads((ROOT / "publish/words.toml").read_text("utf-8"))


def names(*patterns: str) -> list[str]:
    found = (path for pattern in patterns for path in sorted(ROOT.glob(pattern)))
    return [path.relative_to(ROOT).as_posix() for path in found]


def relative(target: str, page: str) -> str:
    """Every link is relative, so the site works under any path."""
    slash = "/" if target.endswith("/") else ""  # Without it, a link to a page needs a redirect.
    return posixpath.relpath(target or ".", posixpath.dirname(page)) + slash


def url(page: str) -> str:
    return page.removesuffix("index.md") if page.endswith("index.md") else f"{page[:-3]}/"


def words(page: str) -> Any:
    return WORDS["zh" if "/zh/" in page else "en"]


def save(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def from_npm(package: str, files: dict[str, Path]) -> None:
    """Copy files out of an npm package, so that the site loads nothing from another host."""
    npm = shutil.which("npm") or sys.exit("The build fetches libraries with npm. Install Node.js.")
    with tempfile.TemporaryDirectory() as folder:
        command = [npm, "pack", package, "--prefer-offline", "--loglevel=error"]
        packed = subprocess.check_output(command, cwd=folder, text=True).strip()
        shutil.unpack_archive(Path(folder, packed), folder)
        for name, target in files.items():
            shutil.copy(Path(folder, "package", name), target)
