"""Each agent's rules for instruction files."""

from pathlib import Path

import pytest

from helpers import write
from promptsteps.support.files import project_root
from promptsteps.tooling.explain import claude, codex, gemini

EACH = [(codex, "AGENTS.md"), (claude, "CLAUDE.md"), (gemini, "GEMINI.md")]


@pytest.fixture
def fates(workspace, monkeypatch):
    monkeypatch.delenv("CODEX_HOME", raising=False)
    monkeypatch.setattr(claude, "_MANAGED", str(workspace.parent / "managed"))
    (workspace / ".git").mkdir()

    def fates(agent, files, start=""):
        write(workspace, files)
        (workspace / start).mkdir(exist_ok=True)
        found = sorted(workspace.rglob("*.md"))
        rows = agent.statuses(
            workspace / start, project_root(workspace / start), found, Path.home()
        )
        paths = [row.path for row in rows]
        assert len(set(paths)) == len(paths)
        assert set(found) <= set(paths)
        return {row.path.as_posix().removeprefix(f"{workspace}/"): row for row in rows}

    return fates


def sent(rows):
    return [name for name, row in rows.items() if row.status in ("loaded", "cut")]


@pytest.mark.parametrize(("agent", "name"), EACH)
def test_home_comes_first_and_then_the_root_down_to_the_start(fates, agent, name):
    home = Path.home() / f".{agent.__name__.rpartition('.')[2]}"
    write(home, {name: "Mine."})
    rows = fates(agent, {f + name: "Rule." for f in ["", "api/", "api/v1/", "web/"]}, "api")
    assert sent(rows) == list(rows)[:3] == [str(home / name), name, f"api/{name}"]
    assert rows[f"api/v1/{name}"].status == ("ignored" if agent is codex else "on demand")
    assert "api/v1/" in rows[f"api/v1/{name}"].reason
    assert rows[f"web/{name}"].status == "ignored"
    assert "in web/" in rows[f"web/{name}"].reason


@pytest.mark.parametrize(("agent", "name"), EACH)
def test_a_blank_file_and_a_loop_of_links_are_ignored(fates, workspace, agent, name):
    (workspace / name).symlink_to(name)
    rows = fates(agent, {f"api/{name}": " \n"}, "api")
    assert [row.status for row in rows.values()] == ["ignored"] * 2
    assert "blank" in rows[f"api/{name}"].reason


@pytest.mark.parametrize(("agent", "name"), EACH)
def test_a_link_to_secrets_is_not_read(fates, workspace, agent, name):
    (workspace / name).symlink_to(".env")
    assert fates(agent, {".env": "KEY=made-up"})[name].text == ""


def test_codex_lets_a_blank_override_hide_agents_md(fates):
    rows = fates(codex, {"AGENTS.override.md": "", "AGENTS.md": "Rule."})
    assert sent(rows) == []
    assert "AGENTS.override.md replaces it" in rows["AGENTS.md"].reason


def test_codex_says_what_its_cap_loses(fates):
    kept = "# Style\n".ljust(32 * 1024 - 31, "x") + "\n# Deploying\n```\n# no title\n```"
    rows = fates(codex, {"AGENTS.md": kept + "界\n" * 3, "api/AGENTS.md": "Rule."}, "api")
    assert rows["AGENTS.md"][1:4] == (
        "cut",
        'Codex stops at 32 KiB: the last 3 lines, from "Deploying", are lost',
        kept,
    )
    assert rows["api/AGENTS.md"].status == "ignored"


def test_claude_falls_back_on_agents_md(fates):
    rows = fates(claude, {"AGENTS.md": "A", "api/AGENTS.md": "B", ".claude/rules/a.md": "C"})
    assert sent(rows) == [".claude/rules/a.md", "AGENTS.md"]
    assert rows["api/AGENTS.md"].status == "on demand"


@pytest.mark.parametrize(
    ("own", "fix"), [("CLAUDE.md", "@AGENTS.md"), (".claude/CLAUDE.md", "@../AGENTS.md")]
)
def test_claudes_fix_for_a_skipped_agents_md_works(fates, own, fix):
    assert f"add the line {fix} " in fates(claude, {"AGENTS.md": "A", own: "B"})["AGENTS.md"].reason
    assert sent(fates(claude, {own: fix})) == [own, "AGENTS.md"]


def test_claude_waits_with_a_rule_that_has_paths(fates):
    rule = '---\npaths:\n  - "api/**"\n  - "*.sql"\n---\nRule.'
    assert fates(claude, {".claude/rules/db/a.md": rule})[".claude/rules/db/a.md"][1:4] == (
        "on demand",
        "when a file that matches api/**, *.sql is read",
        "Rule.",
    )


def test_claude_drops_comments_and_huge_files(fates):
    code = "```\n<!-- kept -->\n```\n"
    rows = fates(claude, {"CLAUDE.md": f"<!-- a\nb -->\n{code}", "CLAUDE.local.md": "x" * 2**23})
    assert rows["CLAUDE.md"].text == code
    assert "4 MiB" in rows["CLAUDE.local.md"].reason


@pytest.mark.parametrize(("agent", "name", "hops"), [(*EACH[1], 4), (*EACH[2], 5)])
def test_imports_name_their_line_and_stop_at_the_limit(fates, agent, name, hops):
    chain = {f"d{n}.md": f"@d{n + 1}.md @{name}" for n in range(1, 7)}
    text = "`@d1.md`\n```\n@d1.md\n```\nSee @d1.md and @gone.md or ask @ana\n"
    rows = fates(agent, {name: text, **chain})
    assert sent(rows) == [name, *list(chain)[:hops]]
    assert rows["d1.md"].reason == f"imported by {name}, line 5"
    assert "import it sooner" in rows[f"d{hops + 1}.md"].reason
    assert "no such file" in rows["gone.md"].reason
    assert "ana" not in rows


def test_gemini_sorts_paths_as_text(fates):
    rows = fates(gemini, {"GEMINI.md": "A", "Docs/GEMINI.md": "B"}, "Docs")
    assert sent(rows) == ["Docs/GEMINI.md", "GEMINI.md"]


def test_gemini_takes_punctuation_as_part_of_a_path_and_stays_in_the_project(fates, workspace):
    rows = fates(gemini, {"GEMINI.md": "@a.md, @../b.md", "a.md": "A", "../b.md": "B"})
    assert sent(rows) == ["GEMINI.md"]
    assert "punctuation" in rows["a.md,"].reason
    assert "outside the project" in rows[str(workspace.parent / "b.md")].reason


def test_geminis_fix_for_another_tools_file_works(fates):
    rows = fates(gemini, {".github/copilot-instructions.md": "A"})
    fix = rows[".github/copilot-instructions.md"].reason.split()[-3]
    assert len(sent(fates(gemini, {"GEMINI.md": fix}))) == 2


def test_a_pointer_for_another_agent_gets_no_advice(workspace):
    write(workspace, {"AGENTS.md": "A rule.", "CLAUDE.md": "@AGENTS.md\n"})
    row = codex.statuses(
        workspace, workspace, [workspace / "AGENTS.md", workspace / "CLAUDE.md"], None
    )[-1]
    assert row.reason.endswith("only points at AGENTS.md, so it loses no rule")


def test_a_home_claude_md_leaves_agents_md_on(fates, workspace, monkeypatch):
    monkeypatch.setenv("HOME", str(workspace.parent))
    assert "AGENTS.md" in sent(fates(claude, {"../.claude/CLAUDE.md": "Mine.", "AGENTS.md": "A"}))


@pytest.mark.parametrize(
    ("agent", "variable", "file"),
    [
        (claude, "CLAUDE_CONFIG_DIR", "CLAUDE.md"),
        (codex, "CODEX_HOME", "AGENTS.md"),
        (gemini, "GEMINI_CLI_HOME", ".gemini/GEMINI.md"),
    ],
)
def test_a_variable_moves_the_home_files(fates, tmp_path, monkeypatch, agent, variable, file):
    write(Path.home(), {f".{n.lower()}/{n}.md": "Unused." for n in ("CLAUDE", "GEMINI")})
    write(tmp_path / "elsewhere", {file: "Mine."})
    monkeypatch.setenv(variable, str(tmp_path / "elsewhere"))
    assert sent(fates(agent, {})) == [str(tmp_path / "elsewhere" / file)]
