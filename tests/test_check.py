"""`promptsteps explain --check`: what fails, that each repair works, and what must pass."""

import io
import json
import os
import random
import re
import subprocess
from itertools import product
from pathlib import Path

import pytest

from helpers import write
from promptsteps.tooling.explain.command import NO_GIT
from promptsteps.tooling.explain.finding import find
from promptsteps.tooling.explain.report import OTHERS
from promptsteps.tooling.explain.status import SENT

RULES = "# Rules\n\n- Use tabs.\n- Never push.\n"
LONG = "".join(f"- Rule {n} of many.\n" for n in range(3000))
CODEX, GEMINI = {".codex/config.toml": "[tools]\n"}, {".gemini/settings.json": "{}"}
SHARED = {"AGENTS.md": RULES}
BOTH = SHARED | {"CLAUDE.md": "@AGENTS.md\n"}


def failures(output):
    """Yield each failure's file, its advice, and what there is to paste."""
    for failure in output.split("\n\n")[:-1]:
        advice, _, paste = failure.partition("\n")
        assert bool(paste) == advice.endswith(":") and "\n" not in paste, failure
        yield Path(advice.partition(": ")[0]), advice, paste


def apply(file, advice, paste):
    """Do what a failure says, as someone who pastes without thinking would."""
    if "run this" in advice:
        subprocess.run(["bash", "-c", paste], check=True)
        return
    lines = file.read_bytes().decode().split("\n") if file.exists() else []
    if number := re.search(r"Replace line (\d+)", advice):
        lines[int(number[1]) - 1] = paste
    elif "change it to" in advice:
        lines = [paste if line.startswith(paste.split()[0]) else line for line in lines]
    elif "context.fileName to" in advice:
        settings = json.loads("".join(lines))
        lines = [json.dumps(settings | {"context": {"fileName": json.loads(paste)}})]
    elif "Create" in advice:
        lines = [paste]
    else:
        lines = [paste, *lines] if "make this line 1" in advice else [*lines, "", paste]
    write(Path(), {file: "\n".join(lines)})


CHAIN = {f"{n}.md": f"{n}.\n@{n + 1}.md" for n in range(1, 5)}
CONFIG, SETTINGS = ".codex/config.toml", ".gemini/settings.json"
LIMIT = "project_doc_max_bytes = 900\n[tools]\n"
FAILURES = {
    "a signpost": (SHARED | {"CLAUDE.md": "Follow AGENTS.md."}, "CLAUDE.md", "skips AGENTS.md"),
    "one rule, which names a file": (
        {"AGENTS.md": "Never edit CLAUDE.md by hand.", "CLAUDE.md": "Plan first."},
        "CLAUDE.md",
        "skips",
    ),
    "a copy that lacks a rule": (SHARED | {"CLAUDE.md": "- Use tabs."}, "CLAUDE.md", "skips"),
    "in .claude": (SHARED | {".claude/CLAUDE.md": "A."}, ".claude/CLAUDE.md", "\n@../AGENTS.md"),
    "a personal file": (SHARED | {"CLAUDE.local.md": "A."}, "CLAUDE.md", "CLAUDE.local.md"),
    "shut out below": (SHARED | {"api/CLAUDE.md": "A."}, "CLAUDE.md", "started in api/"),
    "a package": (BOTH | {"api/AGENTS.md": "Use"}, "api/CLAUDE.md", "api/AGENTS.md"),
    "a package named build": (
        BOTH | {"packages/build/AGENTS.md": "A.", ".gitignore": "/build\ndist/"},
        "packages/build/CLAUDE.md",
        "skips",
    ),
    "Gemini's own file": (SHARED | {"GEMINI.md": "A."}, "GEMINI.md", "reads only GEMINI.md"),
    "Gemini's settings": (SHARED | GEMINI | {"a b/AGENTS.md": "B."}, SETTINGS, "fileName"),
    "Claude first, Gemini": ({"CLAUDE.md": RULES} | GEMINI, "GEMINI.md", "get CLAUDE.md"),
    "Gemini first": ({"GEMINI.md": RULES, ".claude/settings.json": "{}"}, "CLAUDE.md", "GEMINI"),
    "an import in bold": (
        BOTH | {"AGENTS.md": "A. (@a.md)", "a.md": "B."},
        "AGENTS.md",
        "doesn't follow",
    ),
    "too deep": ({"CLAUDE.md": "@1.md"} | CHAIN | {"5.md": "E."}, "CLAUDE.md", "past 4 hops"),
    "a cut": ({"AGENTS.md": LONG}, CONFIG, "AGENTS.md is cut"),
    "two cuts": ({"a/AGENTS.md": LONG, "b/AGENTS.md": LONG} | CODEX, CONFIG, "32 KiB"),
    "no room": ({"AGENTS.md": "x" * 32768, "api/AGENTS.md": "A."}, CONFIG, "use up"),
    "a limit that is set": ({"AGENTS.md": LONG, CONFIG: LIMIT}, CONFIG, "change it to"),
    "set below": ({"a/AGENTS.md": LONG, f"a/{CONFIG}": LIMIT}, f"a/{CONFIG}", "change it to"),
    "punctuation": ({"GEMINI.md": "See @a.md.", "a.md": "A."}, "GEMINI.md", "punctuation"),
    "from the wrong folder": (
        {".claude/CLAUDE.md": "- @docs/a.md", "docs/a.md": "A."},
        ".claude/CLAUDE.md",
        "- @../docs/a.md",
    ),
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
    assert "run the check again" in output
    for failure in failures(output):
        apply(*failure)
    assert "The check passed" in explain({}, "--check")


NEVER = "## Never do these\n- Force push.\n"
IN_WORDS = {
    "an import": ({"AGENTS.md": "@d/a.md", "d/a.md": NEVER} | CODEX, "in place of its import"),
    "Claude first": ({"CLAUDE.md": LONG[:900]} | CODEX, "leave only @AGENTS.md in CLAUDE.md"),
    "Claude's rules": ({".claude/rules/a.md": NEVER} | CODEX, "whole text of .claude/rules/a.md"),
    "a stub": ({"CLAUDE.md": NEVER, "AGENTS.md": "See CLAUDE.md."} | CODEX, "whole text of CLAUDE"),
    "a Windows link": (SHARED | {"CLAUDE.md": "AGENTS.md"}, "core.symlinks"),
    "the other way": ({"AGENTS.md": "CLAUDE.md", "CLAUDE.md": RULES} | CODEX, "core.symlinks"),
    "an open fence": (SHARED | {"CLAUDE.md": "```sh\nmake\n\n@AGENTS.md"}, "never closed"),
    "an open comment": (SHARED | {"CLAUDE.md": "A.\n\n<!-- later"}, "never closed"),
    "a copy that lacks a rule that names a file": (
        {"AGENTS.md": RULES + "Never edit AGENTS.md or commit secrets.", "CLAUDE.md": RULES},
        "drifted",
    ),
    "a copy with its headings swapped": (
        {"AGENTS.md": "## Never\nA\n## Always\nB", "CLAUDE.md": "## Always\nA\n## Never\nB"},
        "drifted",
    ),
    "a copy without a heading that is no title": (
        {"AGENTS.md": "# Never\nA\n# Always\nB", "CLAUDE.md": "# Ours\nA\n# Always\nB"},
        "drifted",
    ),
    "a shared import": (
        {"api/AGENTS.md": "A. @../s.md", "web/AGENTS.md": "B. @../s.md", "s.md": NEVER} | CODEX,
        "Copy the whole text of s.md, headings included, into api/AGENTS.md and web/AGENTS.md",
    ),
    "the README": ({"AGENTS.md": "@README.md", "README.md": NEVER} | CODEX, "Copy the whole text"),
    "a space": ({".claude/rules/code style.md": NEVER} | GEMINI, "Rename it"),
    "a space in a folder": ({".claude/rules/my team/a.md": NEVER} | GEMINI, "Rename it"),
    "a URL": ({"CLAUDE.md": "@https://example.com/java.md"}, "Copy that file into"),
    "a URL with no ending": ({"GEMINI.md": "See @https://example.com/java"}, "is a URL"),
    "a tab": ({"GEMINI.md": "-\tSee @a.md.", "a.md": "A."}, "Change that import to @a.md ."),
    "no such file": ({"api/GEMINI.md": "A.\n@gone.md"}, "api/GEMINI.md: the import @gone.md"),
    "a folder": ({"CLAUDE.md": "@./docs/", "docs/a.md": "A."}, "names a folder"),
    "a blank override": (SHARED | {"AGENTS.override.md": ""}, "Delete it"),
    "two near misses": ({"agents.md": "A.", "AGENTS.md.txt": "B."}, "merge the two"),
    "an imported near miss": ({"agents.md": "A.", "a/CLAUDE.md": "@../agents.md"}, "points to"),
    "a rename that hides a file": ({"claude.md": "A.", "a/AGENTS.md": "B."}, "Rename it to"),
    "a CLAUDE.md that hides a file": (
        SHARED | {"api/CLAUDE.md": "A.", "web/AGENTS.md": "B."},
        "at once: AGENTS.md, web/AGENTS.md",
    ),
}


@pytest.mark.parametrize("kind", IN_WORDS)
def test_where_no_paste_is_safe_the_advice_is_in_words(explain, kind):
    files, words = IN_WORDS[kind]
    output = explain(files, "--check", code=1)
    assert words in output and not any(paste for *_, paste in failures(output))


def test_one_file_at_the_root_repairs_every_folder(explain, workspace):
    for app in ("till", "web"):
        write(workspace, {f"apps/{app}/AGENTS.md": f"Test the {app}."})
        (workspace / f"apps/{app}/CLAUDE.md").symlink_to("AGENTS.md")
    [failure] = failures(explain(SHARED, "--check", code=1))
    assert failure[::2] == (Path("CLAUDE.md"), "@AGENTS.md")
    apply(*failure)
    explain({}, "--check")


def test_a_misnamed_link_is_renamed_and_stays_a_link(explain, workspace):
    (workspace / "claude.md").symlink_to("AGENTS.md")
    apply(*next(failures(explain(SHARED, "--check", code=1))))
    assert (workspace / "CLAUDE.md").is_symlink() and explain({}, "--check")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_nothing_is_pasted_through_a_link(explain, workspace, link):
    write(workspace, {"notes.md": "Plan first."})
    link("notes.md", "CLAUDE.md")
    [(_, advice, paste)] = failures(explain(SHARED, "--check", code=1))
    assert ("an edit changes both" in advice, paste) == (True, "")


def test_on_a_disk_that_ignores_case(explain, workspace, monkeypatch):
    write(workspace, {"agents.md": RULES})
    for owner, name in [(os, "stat"), (os, "lstat"), (io, "open")]:
        real = getattr(owner, name)

        def folding(path, *args, real=real, **options):
            is_it = str(path).endswith("/AGENTS.md")
            return real(str(path)[:-9] + "agents.md" if is_it else path, *args, **options)

        monkeypatch.setattr(owner, name, folding)
    [row] = explain({}, "--json", "--as", "codex").values()
    assert (row["path"], row["fate"]) == ("agents.md", "loaded") and "Linux" in row["reason"]
    assert "not on Linux" in explain({}) and "git mv" in explain({}, "--check", code=1)


def seeded(root, seed):
    chance, folders = random.Random(seed), ["", "api/", "api/v1/", "web/"]
    odds = {"a.md": 0.8, "AGENTS.md": 0.6, "CLAUDE.md": 0.3, "GEMINI.md": 0.15, "agents.md": 0.04}
    extras = ["@a.md", "See @a.md.", "-\tSee @a.md, too", "@AGENTS.md", "@../a.md", "@api/a.md"]
    extras += ["```py\n@pytest.fixture\n```", "\tmake all", "```", *[""] * 12]
    for folder, name in product(folders, odds):
        path = root / folder / name
        path.parent.mkdir(exist_ok=True)
        if chance.random() > odds[name]:
            continue
        targets = [each.name for each in sorted(path.parent.glob("*.md"))]
        if targets and chance.random() < 0.25:
            chance.choice([path.symlink_to] * 3 + [path.write_text])(chance.choice(targets))
        else:
            parts = [f"## {word}\n- «{word} {folder}{name}»" for word in ("Never", "Always")]
            text = "".join(f"{part}\n\n{chance.choice(extras)}\n\n" for part in parts)
            path.write_text(text, "utf-8")
    for files in (CODEX, GEMINI, {".claude/settings.json": "{}"}):
        write(root, files if chance.random() < 0.3 else {})
    return [root / folder for folder in folders]


def rules_received(root, starts):
    """Return each rule that each agent gets from each start, with the heading above it."""
    found, received = find(root, root)[0], set()
    for agent, start in product(OTHERS, starts):
        for row in agent.statuses(start, root, found, None):
            if row.status in SENT or row.needs_approval:
                rules = re.findall(r"(?s)## (\w+)[^#]*?«(.*?)»", row.text)
                received |= {(agent.NAME, start, *rule) for rule in rules}
    return received


def links(root):
    """Map each link that works, real or saved as text, to its target."""
    files = [file for file in root.rglob("*.md") if file.exists()]
    names = {f: str(f.readlink()) if f.is_symlink() else f.read_text("utf-8") for f in files}
    return {file: name for file, name in names.items() if file.parent / name in files}


@pytest.mark.parametrize("seed", [*range(20), 63, 118, 128])
def test_no_repair_loses_a_rule_or_changes_a_link(explain, workspace, seed):
    starts = seeded(workspace, seed)
    for _ in range(12):
        pastes = [each for each in failures(explain({}, "--check", code=None)) if each[2]]
        if not pastes:
            return
        for file, advice, paste in pastes:
            before, linked = rules_received(workspace, starts), links(workspace)
            if "run this" in advice:
                linked.pop(workspace / file, None)
            assert workspace / file not in linked, advice
            apply(file, advice, paste)
            assert before <= rules_received(workspace, starts), advice
            assert linked.items() <= links(workspace).items(), advice
    pytest.fail("The repairs never end.")


@pytest.mark.parametrize("seed", range(20))
def test_a_download_with_no_git_gets_the_same_advice_as_a_clone(explain, workspace, seed):
    seeded(workspace, seed)
    download = explain({}, "--check", code=None, git=False)
    assert download.replace(f"{NO_GIT}\n", "") == explain({}, "--check", code=None)


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "promptsteps"])
def test_with_no_git_the_check_assumes_a_clone_and_says_so_where_that_matters(explain, agent):
    files = BOTH | {"GEMINI.md": "@AGENTS.md"}
    assert NO_GIT not in explain(files, "--check", "--as", agent, git=False)
    files |= {f"api/{name}": text.replace("tabs", "JSON") for name, text in files.items()}
    output = explain(files, "--check", "--as", agent, git=False)
    assert "The check passed" in output and NO_GIT in output
    assert NO_GIT not in explain(files, "--check", "--as", agent)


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
    "a copy by its own name": {
        "AGENTS.md": "Keep AGENTS.md short.",
        "CLAUDE.md": "Keep CLAUDE.md short.",
    },
    "a full stop, for Claude Code": {"CLAUDE.md": "See @a.md.", "a.md": "A."},
    "extras": BOTH | CODEX | {"CLAUDE.md": "@AGENTS.md\n- Plan.", ".claude/rules/a.md": "A."},
    "personal rules": BOTH | CODEX | {"CLAUDE.local.md": "Mine."},
    "a personal import": BOTH
    | CODEX
    | {"AGENTS.md": "A. @CLAUDE.local.md", "CLAUDE.local.md": "B."},
    "a personal import, in a clone": BOTH | CODEX | {"AGENTS.md": "A. @CLAUDE.local.md"},
    "an import that git ignores": BOTH
    | CODEX
    | {"AGENTS.md": "A. @me/a.md", "me/a.md": "Mine. @../b.md", "b.md": "B.", ".gitignore": "/me/"},
    "a CLAUDE.md that git ignores": CODEX | {"CLAUDE.md": "Mine.", ".gitignore": "CLAUDE.md\r\n"},
    "a signpost in AGENTS.md": {"AGENTS.md": "See [CLAUDE.md](./CLAUDE.md).", "CLAUDE.md": RULES},
    "a fence in a fence": SHARED | {"CLAUDE.md": "````\n```\n````\n\n@AGENTS.md\n\n```\nx\n```"},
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


@pytest.mark.parametrize("ignore", ["/a.md", "e/a.md", "*.md\n!*.md", "# a.md", "d/a", "."])
def test_an_import_that_git_does_not_ignore_is_checked(explain, ignore):
    files = {"AGENTS.md": "@d/a.md", "d/a.md": NEVER, ".gitignore": ignore}
    assert "d/a.md" in explain(files | CODEX, "--check", code=1)
