import os
import sys
import tomllib
import zipfile
from argparse import Namespace
from itertools import pairwise

import pytest

from helpers import CLI, LESSONS, ROOT, assert_failed, copy_checkout, execute, write
from promptsteps import cli
from promptsteps.tooling.tutor import course, diffs, practice


def test_list():
    assert [line[:3] for line in execute([*CLI, "list"]).stdout.splitlines()] == LESSONS


def test_diff_shows_the_code_and_then_the_prompt(workspace):
    write(workspace, {"AGENTS.md": "Use\t[/tabs]\x1b"})
    code, prompt = execute([*CLI, "diff", "s02", "s03"]).stdout.split("\nThe system prompt\n")
    assert "\n+class ContextBuilder:\n" in code
    assert "\n+Use\t[/tabs]\\x1b\n" in prompt


def test_diff_shows_a_later_lessons_new_module(workspace):
    shown = execute([*CLI, "diff", "s07", "s08", "--all"]).stdout
    assert "\n+def find_skills(" in shown
    assert "def add_workspace_files" not in shown


@pytest.mark.parametrize(("old", "new"), list(pairwise(course.lessons())), ids=lambda s: s.stem[:3])
def test_a_step_shows_its_idea_in_160_lines(old, new, monkeypatch, capsys):
    monkeypatch.setattr(diffs, "_prompt", lambda script, _: f"{script.stem}\n" * 500)
    cli._diff(Namespace(old=old, new=new, all=False, workspace="."))
    shown = capsys.readouterr().out
    assert len(shown.splitlines()) <= 160
    assert "more lines, which --all shows" in shown
    taught = [code for names in diffs.idea(new).values() for code in names.values()]
    assert new.name < "s06" or all(code in shown for code in taught)


def test_moved_code_gets_a_line(workspace):
    shown = execute([*CLI, "diff", "s05", "s06"]).stdout
    assert "ToolRegistry moves to promptsteps/agent.py" in shown
    assert "def schemas" not in shown and "def on_acting" in shown


def test_an_unknown_lesson():
    assert_failed(execute([*CLI, "run", "s99"]), 2, "promptsteps list")
    assert_failed(execute([*CLI, "diff", "s01", "s99"]), 2, "s99")


def test_requirements_txt_matches_the_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert (ROOT / "requirements.txt").read_text().split() == project["dependencies"][:3]


@pytest.mark.slow
def test_the_wheel_runs_from_any_folder(api, workspace, tmp_path):
    checkout = copy_checkout(tmp_path / "checkout")
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index"]
    assert execute([*pip, checkout], cwd=tmp_path).returncode == 0
    site = tmp_path / "site-packages"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"promptsteps"}
    package = checkout / "agents/promptsteps"
    assert [
        p for p in package.rglob("*") if not (site / p.relative_to(package.parent)).exists()
    ] == []

    made = execute([*CLI, "practice", "shop"], env=os.environ | {"PYTHONPATH": str(site)})
    assert f"Added {len(practice.originals())} files" in made.stdout

    (site / "promptsteps/scripts/s01_agent_loop.py").unlink()  # Tells it from the checkout.
    env = os.environ | {"PYTHONPATH": str(site)}
    assert execute([*CLI, "list"], env=env).stdout.startswith("s02")
    assert execute([*CLI, "run", "s03", "q", "--model", "m"], env=env).stdout == "ok\n"
    assert api.requests[0]["model"] == "m"


@pytest.mark.parametrize("script", sorted(ROOT.glob("agents/s*.py")), ids=lambda file: file.stem)
def test_before_any_install_a_script_says_what_to_install(script):
    result = execute([sys.executable, "-S", script, "--show-prompt"])  # -S hides every library.
    [line] = result.stderr.splitlines()
    assert (result.returncode, "run pip install -e ." in line) == (2, True)
