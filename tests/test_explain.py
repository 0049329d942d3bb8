"""`promptsteps explain`: finding the files, s07's own rules, and the two kinds of output."""

import os
import re
from pathlib import Path

import pytest

from helpers import ROOT, assert_failed, write

every_agent = pytest.mark.parametrize("agent", ["promptsteps", "claude", "codex", "gemini"])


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


def test_headings_come_largest_first(explain):
    text = "# Small\nhi\n## Large\n```\n# A comment\n```\n" + "word " * 50
    out = explain({"AGENTS.md": text, "CLAUDE.md": "hello"}, "--as", "codex")
    assert out.index("estimates") < out.index("Large") < out.index("Small") < out.index("Assumed")
    assert "A comment" not in out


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


def test_the_comparison_comes_first_and_goes_by_text(explain, workspace):
    (workspace / "CLAUDE.md").symlink_to("AGENTS.md")
    out = explain({"AGENTS.md": "One.", "api/AGENTS.md": "Two."})
    table = out.splitlines()[4:7]
    assert "Codex sends about 2 tokens" in out and "promptsteps" not in out
    assert [" ".join(line.split()) for line in table] == [
        "AGENTS.md loaded loaded ignored 2",
        "api/AGENTS.md ignored if started there ignored 2",
        "",
    ]
    assert "add the line" not in explain({}, "--json", "--as", "gemini")["CLAUDE.md"]["reason"]


@pytest.mark.parametrize(
    ("importer", "row"),
    [
        ("AGENTS.md", "loaded ignored loaded"),
        ("CLAUDE.md", "loaded ignored ignored"),
        ("GEMINI.md", "ignored ignored loaded"),
    ],
)
def test_an_imported_file_gets_a_row(explain, importer, row):
    files = {"AGENTS.md": "Use tabs.", "CLAUDE.md": "@AGENTS.md", "GEMINI.md": "@AGENTS.md"}
    files |= {importer: files[importer] + "\n@docs/style.md", "docs/style.md": "Be brief."}
    assert f"docs/style.md {row}" in " ".join(explain(files).split())
    assert "Note: docs/style.md" in explain({}, "--check")
    rows = explain({}, "--json", "--as", "codex")
    assert "Codex follows no import" in rows["docs/style.md"]["reason"]
    assert "loses no rule" not in rows[importer]["reason"]


@pytest.mark.parametrize(
    ("agent", "file", "text", "word"),
    [
        ("claude", ".claude/settings.json", '{"claudeMdExcludes": ["**/A*"]}', "claudeMdExcludes"),
        ("gemini", ".gemini/settings.json", '{"context": {"fileName": "AGENTS.md"}}', "fileName"),
        ("codex", ".codex/config.toml", "project_doc_max_bytes = 2", "project_doc_max_bytes"),
    ],
)
def test_a_reason_names_its_setting(explain, agent, file, text, word):
    write(Path.home(), {file: text})
    assert word in explain({"AGENTS.md": "Rule."}, "--json", "--as", agent)["AGENTS.md"]["reason"]


@pytest.mark.parametrize("agent", ["promptsteps", "codex", "gemini"])
def test_a_file_above_a_stray_git_is_a_row(explain, agent):
    row = explain({"../AGENTS.md": "Rule."}, "--json", "--as", agent)["../AGENTS.md"]
    assert (row["fate"], row["reason"].endswith("which holds .git")) == ("ignored", True)


def test_an_import_from_above_the_start_needs_approval(explain):
    files = {"CLAUDE.md": "@AGENTS.md", "AGENTS.md": "Rule.", "api/a.py": ""}
    row = explain(files, "api", "--json", "--as", "claude")["AGENTS.md"]
    assert (row["fate"], "approval" in row["reason"]) == ("ignored", True)


def test_nothing_is_totalled_when_a_file_stops_the_question(explain):
    out = explain({"AGENTS.md": "# 一\u3000二", "CLAUDE.md": b"caf\xe9"}, "--as", "promptsteps")
    assert "until you fix CLAUDE.md" in out and "tokens are sent" not in out
    assert "一\u3000二" in out


def test_s07_follows_a_linked_folder_of_rules(explain, workspace):
    write(workspace, {"shared/a.md": "Rule.", ".claude/rules/b.md": "Other."})
    (workspace / ".claude/rules/team").symlink_to("../../shared")
    assert explain({}, "--json")[".claude/rules/team/a.md"]["fate"] == "loaded"


def test_an_unreadable_folder_is_named(explain, run, workspace, monkeypatch):
    def listdir(path, real=os.listdir):
        if Path(path).name == ".claude":
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "listdir", listdir)  # Permissions don't stop root.
    rows = explain({"AGENTS.md": "Rule.", ".claude/x": ""}, "--json")
    assert (rows["AGENTS.md"]["fate"], "denied" in rows[".claude"]["reason"]) == ("loaded", True)
    assert_failed(run("s07", "q"), 2, ".claude: Permission denied")


def test_it_names_the_versions_that_ci_compares_it_with(explain):
    pins = re.findall(r"@(\d+\.\d+\.\d+)", (ROOT / ".ci/run").read_text())
    for output in (explain({"AGENTS.md": "Rule."}), explain({}, "--check")):
        assert len(pins) == 3 and all(pin in output for pin in pins)
