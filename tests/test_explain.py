"""`promptsteps explain`: finding the files, s07's own rules, and the two kinds of output."""

import json
import os
import sys

import pytest

from helpers import write
from promptsteps.cli import main

every_agent = pytest.mark.parametrize("agent", ["promptsteps", "claude", "codex", "gemini"])


@pytest.fixture
def explain(workspace, monkeypatch, capsys):
    monkeypatch.delenv("CODEX_HOME", raising=False)

    def explain(files, *arguments):
        write(workspace, {".git/HEAD": ""} | files)
        monkeypatch.setattr(sys, "argv", ["promptsteps", "explain", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert (stop.value.code, err) == (0, "")
        if "--json" not in arguments:
            return out
        assert json.loads(out)["root"] == str(workspace)
        return {row["path"]: row for row in json.loads(out)["files"]}

    return explain


@every_agent
def test_every_tools_files_are_listed_and_no_dependencys(explain, agent):
    ours = ["AGENTS.md", "CLAUDE.local.md", "a/GEMINI.md", ".cursorrules", ".cursor/rules/x.mdc"]
    ours += [".github/copilot-instructions.md", ".github/instructions/a/b.instructions.md"]
    ours += [".claude/rules/build/x.md"]
    others = ["node_modules/a/AGENTS.md", "e/pyvenv.cfg", "e/CLAUDE.md", "docs/gemini.md"]
    files = {name: name + " text" for name in ours + others} | {".gitignore": "*.local.md"}
    assert set(explain(files, "--json", "--as", agent)) == set(ours)


@every_agent
def test_a_bad_file_is_a_row(explain, workspace, agent):
    write(workspace, {".env": "# hunter2", "big/AGENTS.md": "a" * 5_000_000})
    (workspace / ".claude/rules").mkdir(parents=True)
    os.mkfifo(workspace / "AGENTS.md")
    links = {"CLAUDE.md": "CLAUDE.md", "GEMINI.md": ".env", ".claude/rules/again": "."}
    for name, target in links.items():
        (workspace / name).symlink_to(target)
    rows = explain({}, "--json", "--as", agent)
    assert set(rows) == {"AGENTS.md", "big/AGENTS.md", *links}
    assert all(row["reason"] and not row["tokens"] for row in rows.values())
    assert "hunter2" not in explain({}, "--as", agent)


def test_the_default_is_what_s07_sends_in_its_order(explain, run):
    files = {"AGENTS.md": "<0> @x.md @gone.md", "x.md": "<1>", ".claude/rules/a.md": "<2>"}
    files |= {"build/CLAUDE.md": "<3>", "build/SOUL.md": "<4>", "other/AGENTS.md": "<5>"}
    rows = explain(files, "build", "--json")
    assert [name for name in rows if rows[name]["fate"] == "loaded"] == list(files)[:5]
    assert rows["x.md"]["reason"] == "imported by AGENTS.md"
    assert "@gone.md in AGENTS.md" in rows["gone.md"]["reason"]
    prompt = run("s07", "--show-prompt", "--workspace", "build").stdout
    places = [prompt.find(f"<{number}>") for number in range(6)]
    assert places.pop() == -1 < places[0]
    assert places == sorted(places)


def test_headings_come_largest_first_and_then_the_differences(explain):
    text = "# Small\nhi\n## Large\n```\n# A comment\n```\n" + "word " * 50
    out = explain({"AGENTS.md": text, "CLAUDE.md": "hello"})
    assert out.index("estimates") < out.index("Large") < out.index("Small") < out.index("Assumed")
    assert "A comment" not in out
    assert out.splitlines()[-2].split() == ["AGENTS.md", "ignored", "loaded", "ignored"]


def test_names_and_headings_stay_text(explain):
    out = explain({"AGENTS.md": "# [red]a\x1b[2J\u202e", "x\n\x1b[0m/AGENTS.md": "b"})
    assert r"[red]a\x1b[2J\u202e" in out
    assert r"x\n\x1b[0m/AGENTS.md" in out


def test_an_empty_repository_says_so(explain):
    assert "no instruction files" in explain({})


@every_agent
def test_a_link_to_dotenv_is_not_read(explain, workspace, agent):
    for name in ("AGENTS.md", "CLAUDE.md", "GEMINI.md"):
        (workspace / name).symlink_to(".env")
    rows = explain({".env": "# hunter2"}, "--json", "--as", agent)
    assert [(".env" in row["reason"], row["tokens"]) for row in rows.values()] == [(True, 0)] * 3


def test_the_total_counts_only_what_is_sent(explain):
    files = {"AGENTS.md": "word " * 50, "other/AGENTS.md": "word " * 500}
    tokens = explain(files, "--json", "--as", "codex")["AGENTS.md"]["tokens"]
    assert f"About {tokens} tokens are sent" in explain({}, "--as", "codex")
