"""The pages quote today's code, and their commands work as pasted."""

import os
import re
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from helpers import ROOT, copy_checkout, execute
from promptsteps import course

PAGES = [ROOT / "README.md", *ROOT.glob("lessons/**/*.md"), *ROOT.glob("docs/*.md")]


SET_UP = 'python3 -m venv .venv && . .venv/bin/activate && pip install -q -e ".[local]"'


def shell_blocks(page):
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    blocks = [token.content for token in tokens if token.type == "fence" and token.info == "sh"]
    blocks = [block.replace(SET_UP + " && ", "") for block in blocks]
    return [block for block in blocks if "pip install" not in block]


def test_generated_parts_are_fresh():
    check = execute([sys.executable, "-m", "cogapp", "--check", "@publish/pages.txt"], cwd=ROOT)
    assert check.returncode == 0, f"Run `cog -r @publish/pages.txt`.\n{check.stdout}{check.stderr}"


def test_every_script_has_a_page():
    for script in course.lessons():
        assert script.name in (ROOT / "lessons" / f"{script.stem}.md").read_text("utf-8")


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"^.*&& pytest$", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert command in (ROOT / ".ci/run").read_text()


@pytest.mark.parametrize(
    "page", sorted(filter(shell_blocks, PAGES)), ids=lambda page: str(page.relative_to(ROOT))
)
def test_a_pages_commands_work(api, tmp_path, page):
    """Paste the blocks in order, from the root of a clone. The set-up is already done."""
    script = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + "".join(shell_blocks(page))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = execute(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        timeout=600,
        cwd=copy_checkout(tmp_path / "clone"),
        env=os.environ | {"PATH": path, "TMPDIR": str(tmp_path)},
    )
    assert result.returncode == 0, result.stderr
