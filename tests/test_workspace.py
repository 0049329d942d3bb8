"""From s07: the chain of instruction files, imports, persona and memory."""

import pytest

from fake_api import calls, says, system_of
from helpers import assert_failed, first_and_last, write

pytestmark = first_and_last("s07")
DEEP = {f"{n}.md": f"<{n}> @{n + 1}.md" for n in range(1, 8)}


@pytest.fixture
def load(run, workspace, lesson):
    def load(files, *arguments):
        write(workspace, files)
        result = run(lesson, "--show-prompt", *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout, [line for line in result.stderr.splitlines() if "warning" in line]

    return load


def in_order(prompt, *texts):
    assert [prompt.count(text) for text in texts] == [1] * len(texts)
    assert sorted(texts, key=prompt.index) == list(texts)


def test_the_chain_starts_at_the_git_root(load, workspace):
    files = {"../AGENTS.md": "<out>", "AGENTS.md": "<1>", "src/api/AGENTS.md": "<3>"}
    prompt, _ = load(files | {"src/CLAUDE.md": "<2>"}, "--workspace", "src/api")
    assert ("<1>" in prompt, "<3>" in prompt) == (False, True)
    prompt, _ = load({".git": ""}, "--workspace", "src/api")
    in_order(prompt, "<1>", "from src/CLAUDE.md", "<2>", "from src/api/AGENTS.md", "<3>")
    assert "<out>" not in prompt


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"CLAUDE.local.md": "<3>", "CLAUDE.md": "<2>", "AGENTS.md": "<1>"}, "123"),
        ({"AGENTS.md": "<1>\n", "CLAUDE.md": "<1>\r\n"}, "1"),
        ({"AGENTS.override.md": "<1>", "AGENTS.md": "<no>", "CLAUDE.md": "@AGENTS.md"}, "1"),
        ({"AGENTS.override.md": "<1> @AGENTS.md", "AGENTS.md": "<2>"}, "12"),
        ({"AGENTS.override.md": "\n", "AGENTS.md": "<1>"}, "1"),
        ({"AGENTS.md": "<1>", "CLAUDE.md": "@AGENTS.md\n"}, "1"),
        ({"AGENTS.md": "@CLAUDE.md", "CLAUDE.md": "<1>"}, "1"),
        ({"AGENTS.md": "<1> @s.md.", "CLAUDE.md": "<3> (@./s.md)", "s.md": "<2>"}, "123"),
        (
            {"AGENTS.md": "见@d/规则.md中的<1>", "d/规则.md": "<2> @_a_.md", "d/_a_.md": "<3>"},
            "123",
        ),
        ({"AGENTS.md": "<1> `@x.md`\n\n```\n@x.md\n```\n\n    @x.md", "x.md": "<no>"}, "1"),
        ({"AGENTS.md": f"<1> @param me@x.md @scope/pkg @{'a' * 300} @", "x.md": "<no>"}, "1"),
        *(
            ({"AGENTS.md": f"<1> a\n\n{text}", "x.md": "<no>", "d/a b.md": "<2>"}, "12")
            for text in [
                r"See @d/a\ b.md.",
                'See @"d/a b.md"',
                "See @d/a b.md now",
                r"See @d\a\ b.md",
                r"<!-- @x.md --> @d/a\ b.md",
                r"See <!-- @x.md --> `<!--` @d/a\ b.md",
                "<!--\n\nold @x.md\n\n    -->\n<details>\n`@x.md` @d/a\\ b.md\n</details>",
            ]
        ),
        ({"AGENTS.md": "d/r.md", "d/r.md": "<1> @s.md", "d/s.md": "<2>"}, "12"),
        ({"AGENTS.override.md": "<1>", "AGENTS.md": "<no>", "CLAUDE.md": "AGENTS.md"}, "1"),
        (
            {"MEMORY.md": "<5>", "IDENTITY.md": "<4>", "TOOLS.md": "<3>", "USER.md": "<2>"}
            | {"soul.md": "<1>"},
            "12345",
        ),
    ],
)
def test_what_is_loaded_with_no_warning(load, files, expected):
    prompt, warnings = load(files)
    in_order(prompt, *(f"<{n}>" for n in expected))
    assert ("<no>" in prompt, "\n@" in prompt.partition("```")[0], warnings) == (False, False, [])


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"AGENTS.md": "x @a.md", "a.md": "a @b.md", "b.md": "b @a.md"}, "a.md > b.md > a.md"),
        (DEEP | {"AGENTS.md": "x @1.md", "6.md": "<no>"}, "4.md > 5.md > 6.md"),
        ({"AGENTS.md": "@docs/gone.md"}, "No such file"),
        ({"AGENTS.md": "x @../outside.md", "../outside.md": "<no>"}, "outside"),
        ({"AGENTS.md": "@~/x.md"}, "home folder"),
        ({"AGENTS.md": "x @.env", ".env": "<no>"}, "secrets"),
        ({"AGENTS.md": "x @a.md", "a.md": b"<no> \x92"}, "UTF-8"),
        ({"AGENTS.md.txt": "<no>"}, "rename it to AGENTS.md"),
    ],
)
def test_what_is_skipped_with_a_warning(load, files, words):
    prompt, [warning] = load(files)
    assert words in warning
    assert files.get("AGENTS.md", "") in prompt
    assert "<no>" not in prompt


def test_a_bad_file_stops_a_question_but_explain_lists_them_all(run, workspace, lesson):
    write(workspace, {"SOUL.md": b"\x92", "MEMORY.md": b"\x92", "AGENTS.md": "x @gone.md"})
    assert_failed(run(lesson, "q"), 2, "SOUL.md")
    result = run(lesson, "--explain")
    assert result.returncode == 0
    for words in ["SOUL.md is not", "MEMORY.md is not", "@gone.md", "\ninstructions "]:
        assert words in result.stdout


def test_what_the_agent_writes_to_memory_is_there_next_run(run, api, lesson):
    api.script(calls("write_file", path="MEMORY.md", content="Likes oolong."), says("ok"))
    run(lesson, "Remember that", "--yes")
    run(lesson, "q")
    assert ["Likes oolong." in system_of(r) for r in api.requests] == [False, False, True]


def test_claudes_folder_gives_its_file_and_the_rules_for_every_path(load):
    rules = {"a.md": "---\ntitle: <no>\n---\n<3>", "b/c.md": "<4>\n\npaths: in prose", "e.md": "\0"}
    rules |= {"d.md": "---\r\npaths:\r\n  - src/**\r\n---\r\n<no>"}
    files = {"CLAUDE.md": "<1>", ".claude/CLAUDE.md": "<2>", "CLAUDE.local.md": "<5>"}
    prompt, [warning] = load(files | {f".claude/rules/{k}": v for k, v in rules.items()})
    in_order(prompt, "<1>", "<2>", "<3>", "<4>", "<5>")
    assert "<no>" not in prompt
    assert "rules/e.md" in warning
