"""`promptsteps explain --check`: what fails, that each repair works, and what must pass."""

import re
import subprocess
from pathlib import Path

import pytest

from helpers import write

RULES = "# Rules\n\n- Use tabs.\n- Never push.\n"
LONG = "".join(f"- Rule {n} of many.\n" for n in range(3000))
CODEX, GEMINI = {".codex/config.toml": "[tools]\n"}, {".gemini/settings.json": "{}"}
SHARED = {"AGENTS.md": RULES}
BOTH = SHARED | {"CLAUDE.md": "@AGENTS.md\n"}


def apply_repairs(output):
    """Do what each failure says, as someone who pastes without thinking would."""
    for failure in output.split("\n\n")[:-1]:
        advice, _, paste = failure.partition("\n")
        file = Path(advice.partition(": ")[0])
        lines = file.read_text().split("\n") if file.exists() else []
        assert paste and advice.endswith(":"), failure
        if "run this" in advice.lower():
            subprocess.run(["bash", "-c", paste], check=True)
            continue
        if number := re.search(r"Replace line (\d+)", advice):
            lines[int(number[1]) - 1] = paste
        else:
            lines.insert(0 if "first line of config" in advice else len(lines), paste)
        write(Path(), {file: "\n".join(lines)})


CHAIN = {f"{n}.md": f"{n}.\n@{n + 1}.md" for n in range(1, 5)}
CONFIG = ".codex/config.toml"
FAILURES = {
    "a signpost": (SHARED | {"CLAUDE.md": "Follow AGENTS.md."}, "CLAUDE.md", "skips AGENTS.md"),
    "a Windows link": (SHARED | {"CLAUDE.md": "AGENTS.md"}, "CLAUDE.md", "skips AGENTS.md"),
    "a copy that lacks a rule": (SHARED | {"CLAUDE.md": "- Use tabs."}, "CLAUDE.md", "skips"),
    "in .claude": (SHARED | {".claude/CLAUDE.md": "A."}, ".claude/CLAUDE.md", "@../AGENTS.md"),
    "a personal file": (SHARED | {"CLAUDE.local.md": "A."}, "CLAUDE.md", "CLAUDE.local.md"),
    "shut out below": (SHARED | {"api/CLAUDE.md": "A."}, "api/CLAUDE.md", "@../AGENTS.md"),
    "a package": (BOTH | {"api/AGENTS.md": "Use"}, "api/CLAUDE.md", "api/AGENTS.md"),
    "a package named build": (
        BOTH | {"packages/build/AGENTS.md": "A.", ".gitignore": "/build\ndist/"},
        "packages/build/CLAUDE.md",
        "skips",
    ),
    "Gemini's own file": (SHARED | {"GEMINI.md": "A."}, "GEMINI.md", "reads only GEMINI.md"),
    "Gemini's settings": (SHARED | GEMINI | {"a b/AGENTS.md": "B."}, "GEMINI.md", "reads only"),
    "Claude first, Codex": ({"CLAUDE.md": RULES} | CODEX, CONFIG, "Codex doesn't get CLAUDE.md"),
    "Claude first, Gemini": ({"CLAUDE.md": RULES} | GEMINI, "GEMINI.md", "get CLAUDE.md"),
    "Gemini first": ({"GEMINI.md": RULES, ".claude/settings.json": "{}"}, "CLAUDE.md", "GEMINI"),
    "Claude's rules": ({".claude/rules/a.md": RULES} | CODEX, "AGENTS.md", ".claude/rules/a.md"),
    "Claude's imports": ({"CLAUDE.md": "B.\n@a.md", "a.md": RULES} | CODEX, "AGENTS.md", "a.md"),
    "a stub for Codex": (
        {"CLAUDE.md": LONG[:900], "AGENTS.md": "See CLAUDE.md."} | CODEX,
        "AGENTS.md",
        "get CLAUDE.md",
    ),
    "an import": ({"AGENTS.md": "@d/a.md", "d/a.md": "A."} | CODEX, "AGENTS.md", "no import"),
    "an import in bold": (
        BOTH | {"AGENTS.md": "A. (@a.md)", "a.md": "B."},
        "AGENTS.md",
        "doesn't follow",
    ),
    "too deep": ({"CLAUDE.md": "@1.md"} | CHAIN | {"5.md": "E."}, "CLAUDE.md", "past 4 hops"),
    "a cut": ({"AGENTS.md": LONG}, CONFIG, "AGENTS.md is cut"),
    "two cuts": ({"a/AGENTS.md": LONG, "b/AGENTS.md": LONG} | CODEX, CONFIG, "32 KiB"),
    "no room": ({"AGENTS.md": "x" * 32768, "api/AGENTS.md": "A."}, CONFIG, "use up"),
    "a blank override": (SHARED | {"AGENTS.override.md": ""}, "AGENTS.override.md", "blank"),
    "punctuation": ({"CLAUDE.md": "See @a.md.", "a.md": "A."}, "CLAUDE.md", "punctuation"),
    "no such file": ({"api/GEMINI.md": "A.\n@gone.md"}, "api/GEMINI.md", "no such file"),
    "from the wrong folder": (
        {".claude/CLAUDE.md": "- @docs/a.md", "docs/a.md": "A."},
        ".claude/CLAUDE.md",
        "- @../docs/a.md",
    ),
    "a folder": ({"CLAUDE.md": "@./docs/", "docs/a.md": "A."}, "CLAUDE.md", "names a folder"),
    "a byte-order mark": (SHARED | {"GEMINI.md": "\ufeff@AGENTS.md"}, "GEMINI.md", "byte-order"),
    "a near miss": ({"agents.md": RULES}, "agents.md", "rename"),
    "in a package": ({"a/package.json": "", "a/CLAUDE.md.txt": "A."}, "a/CLAUDE.md.txt", "rename"),
}


@pytest.mark.parametrize("kind", FAILURES)
def test_a_failure_names_the_file_to_edit_and_its_repair_works(explain, kind):
    files, to_edit, cause = FAILURES[kind]
    output = explain(files, "--check", code=1)
    assert output.startswith(f"{to_edit}: ") and cause in output
    assert "`" not in output
    apply_repairs(output)
    assert "The check passed" in explain({}, "--check")


@pytest.mark.parametrize(
    ("name", "broken", "cause", "mended"),
    [
        ("AGENTS.md", "用中文回答".encode("gbk"), "save it as UTF-8", "用中文回答 \ufffd"),
        ("AGENTS.md", "Пишите тесты".encode("cp1251"), "save it as UTF-8", "Пишите тесты"),
        ("GEMINI.md", "Rule.".encode("utf-16"), "save it as UTF-8", "Rule."),
        (".gemini/settings.json", '{"key": hunter2', "correct its syntax", "{}"),
    ],
)
def test_a_failure_that_no_pasted_line_can_mend(explain, name, broken, cause, mended):
    output = explain({name: broken}, "--check", code=1)
    assert output.startswith(f"{name}: ") and output.count(cause) == 1 and "hunter2" not in output
    explain({name: mended}, "--check")


SOUND = {
    "Claude alone": {"CLAUDE.md": RULES, ".claude/rules/a.md": "A."},
    "another folder's file, imported": {"CLAUDE.md": "@./.a/CLAUDE.md", ".a/CLAUDE.md": "A."},
    "a mark that Claude Code reads past": SHARED | {"CLAUDE.md": "\ufeff@AGENTS.md\r\n"},
    "a worktree": BOTH | {f".claude/worktrees/a/{n}": "A." for n in (".git", "CLAUDE.md")},
    "a submodule": SHARED | {"lib/.git": "gitdir: x", "lib/CLAUDE.md": "A."},
    "pages": BOTH
    | {"website/content/agents.md": "A.", "src/agents.md": "B.", "docs/package.json": ""}
    | {"docs/agents.md": "C.", "site/AGENTS.md": "---\ntitle: Agents\n---\nD."},
    "a command": BOTH | {".claude/commands/agents.md": "A.", ".claude/agents/AGENTS.md": "B."},
    "a skill": BOTH | CODEX | {"s/x/SKILL.md": "", "s/x/AGENTS.md": LONG, "s/x/r/agents.md": "A."},
    "build output": BOTH | {"a/dist/AGENTS.md": "Old.", ".gitignore": "dist/\n"},
    "others' code": BOTH | {"vendor/x/AGENTS.md": "A.", "tests/fixtures/a/AGENTS.md": "B."},
    "a template": BOTH | {"templates/AGENTS.md": "A.", "templates/GEMINI.md": "B."},
    "a copy": SHARED | CODEX | {"CLAUDE.md": "# Ours\r\n* Use tabs.\r\n- Plan.\r\n- Never push."},
    "extras": BOTH | CODEX | {"CLAUDE.md": "@AGENTS.md\n- Plan.", ".claude/rules/a.md": "A."},
    "personal rules": BOTH | CODEX | {"CLAUDE.local.md": "Mine."},
    "a marked cut": {"AGENTS.md": "<!-- promptsteps: not for codex -->\n" + LONG},
    "a marked file": {"CLAUDE.md": RULES + "<!-- promptsteps: not for Codex -->"} | CODEX,
    "a marked import": {"CLAUDE.md": "@gone.md <!-- promptsteps: not for claude -->"},
    "an override": SHARED | {"AGENTS.override.md": "New.", "a/AGENTS.md": "Import @/x, ask @ana"},
    "Gemini's fileName": SHARED | {".gemini/settings.json": '{"context":{"fileName":"AGENTS.md"}}'},
}


@pytest.mark.parametrize("kind", SOUND)
def test_a_sound_repository_passes(explain, kind):
    assert "The check passed" in explain(SOUND[kind], "--check")


def test_it_reads_nothing_outside_the_repository(explain):
    write(Path.home(), {".claude/CLAUDE.md": "@gone.md", ".codex/config.toml": "="})
    explain(SHARED | {"CLAUDE.md": "@AGENTS.md @~/mine.md", "../CLAUDE.md": "@gone.md"}, "--check")


def test_a_named_agent_counts_as_set_up_and_no_other_is_checked(explain):
    explain({"GEMINI.md": "@gone.md"}, "--check", "--as", "codex")
    assert "gone.md" in explain({"CLAUDE.md": "@gone.md"}, "--check", "--as", "promptsteps", code=1)
    assert "Codex doesn't get" in explain({"CLAUDE.md": RULES}, "--check", "--as", "codex", code=1)


def test_the_last_line_says_what_each_agent_gets(explain):
    out = explain({"AGENTS.md": RULES + "@a.md", "a.md": "A."}, "--check")
    assert "Note: a.md misses Codex" in out
    assert re.findall(r"gets (.*?) of", out) == ["all", "a part", "none"]
    assert "no AGENTS.md with any rule" in explain({"AGENTS.md": "\n"}, "--check")


def test_a_difference_that_one_file_means_excuses_no_other(explain):
    files = {"AGENTS.md": "A. @a.md <!-- promptsteps: not for codex -->", "a.md": "Shared."}
    files |= {"api/AGENTS.md": "B. @../a.md"}
    assert explain(files, "--check", "--as", "codex", code=1).startswith("api/AGENTS.md: ")
