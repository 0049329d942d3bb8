import re
import sys

import pytest

from fake_api import calls, results_of, says, system_of
from helpers import assert_failed, first_and_last, write

pytestmark = first_and_last("s08")


def skill(front, body="<body>"):
    return f"---\n{front}\n---\n{body}\n"


@pytest.mark.parametrize("home", ["skills", ".agents/skills", ".claude/skills", "skills/group"])
def test_an_index_and_a_body_on_demand(run, api, workspace, lesson, home):
    files = {
        f"{home}/folder/SKILL.md": skill("name: brew\ndescription: Make tea."),
        f"{home}/tone/skill.md": skill("description: Tone.\nalways: true", "<always>"),
    }
    write(workspace, files)
    api.script(calls("load_skill", name="../x"), calls("load_skill", name="brew"), says("ok"))
    run(lesson, "q")
    system = system_of(api.requests[0])
    assert ["- brew: Make tea." in system, "<always>" in system, "<body>" in system] == [1, 1, 0]
    assert "'brew'" in results_of(api.requests[1])[0]["content"]
    assert results_of(api.requests[2])[0]["content"].endswith(f"{home}/folder)\n<body>")


@pytest.mark.parametrize(
    ("content", "description"),
    [
        (skill("description: >\n  one\n  two"), "one two"),
        (skill("description: |\n  one\n  ---\n  two"), "one --- two"),
        (skill("description: x --- y"), "x --- y"),
        (skill("description: 茶").replace("\n", "\r\n").encode("utf-16"), "茶"),
        (skill("description: no").encode("utf-8-sig"), "no"),
        (skill(f'description: {"d" * 1068}\nmetadata: {{"a": {{"b": [1]}}}}'), "d" * 1068),
        *(
            (skill(f"name: s\ndescription: {text}\nlicense: MIT"), " ".join(text.split()))
            for text in [
                "Brew. Use when: a guest arrives.",
                "Brew.\n  Use when: asked.",
                "\n  Use when: asked.",
                "Fix bug #12 first",
                '"Tea" or coffee',
                "[beta] Brew",
                "`brew` it:",
                "**Always** brew",
            ]
        ),
        (skill("description:x"), "x"),
        (skill("Description:\tx"), "x"),
        (skill('description: "a: b"\nargument-hint: [a] [b]'), "a: b"),
    ],
    ids=range(17),
)
def test_descriptions_as_people_write_them(run, workspace, lesson, content, description):
    write(workspace, {"skills/s/SKILL.md": content})
    result = run(lesson, "--show-prompt")
    assert f"- s: {description}\n" in result.stdout
    assert "warning" not in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (skill("name: bad"), "description"),
        (skill("description: [a, b]"), "as text"),
        (skill("only words"), "key: value"),
        ("# No front matter", "description"),
        (b"\x92", "UTF-8"),
        (skill("name: good\ndescription: Loser."), "same name"),
    ],
)
def test_a_bad_skill_is_skipped(run, workspace, lesson, content, cause):
    good = skill("description: Winner.")
    write(workspace, {".claude/skills/bad/SKILL.md": content, "skills/good/SKILL.md": good})
    result = run(lesson, "--show-prompt")
    assert "read it.\n\n- good: Winner.\n\n---" in result.stdout
    assert ".claude/skills/bad/SKILL.md" in result.stderr
    assert cause in result.stderr


def test_a_missing_extra_is_one_line(run, monkeypatch, lesson):
    monkeypatch.setitem(sys.modules, "yaml", None)
    assert_failed(run(lesson, "q"), 2, "pip install")


@pytest.mark.parametrize("value", ["true", '"True"\nalways: true', "yes # Mine.\nhint: a: b"])
def test_a_skill_can_be_hidden_from_the_model(run, api, workspace, lesson, value):
    text = skill(f"description: <about>\ndisable-model-invocation: {value}")
    write(workspace, {"skills/deploy/SKILL.md": text})
    api.script(calls("load_skill", name="deploy"), says("ok"))
    run(lesson, "q")
    assert results_of(api.requests[1])[0]["is_error"]
    assert ["<about>" in str(api.requests), "<body>" in str(api.requests)] == [False, False]
    assert "disable-model-invocation" in run(lesson, "--explain").stdout


def test_a_long_skill_above_the_workspace_is_read_to_its_end(run, api, workspace, lesson):
    text = skill("description: d", "step " * 7000 + "<end>")
    write(workspace.parent, {".git": "", "skills/s/SKILL.md": text, "skills/s/more.md": "<more>"})
    api.script(
        calls("load_skill", name="s"),
        lambda r: calls("load_skill", name="s", offset=re.search(r"offset=(\d+)", str(r))[1]),
        calls("read_file", path="../skills/s/more.md"),
        says("ok"),
    )
    run(lesson, "q")
    first, rest, bundled = (results_of(request)[0]["content"] for request in api.requests[1:])
    assert (first.partition("\n[Cut")[0] + rest).endswith(")\n" + "step " * 7000 + "<end>")
    assert bundled == "<more>"
