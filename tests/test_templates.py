import pytest

from fake_api import all_text, calls, last_text, says, system_of
from helpers import assert_failed, first_and_last, write
from promptsteps import Conversation
from promptsteps.support.front_matter import split_front_matter
from promptsteps.templates import BUILT_IN, Templates, bucket


def template(body, front="version: 2"):
    return f"---\n{front}\n---\n{body}\n"


@pytest.fixture
def worded(agent, workspace):
    agent.middleware = [Templates(workspace / "prompts", {"job": "cook", "os": "-", "a": "config"})]
    return agent


def test_the_built_in_templates_say_what_the_code_did(run, api, workspace, time_machine):
    time_machine.move_to(0, tick=False)
    raw = "{{ secret }} {% if %} {# x #}\n\n"
    write(workspace, dict.fromkeys(["AGENTS.md", "SOUL.md", "MEMORY.md"], f"{raw}end"))
    write(workspace, {"skills/s/SKILL.md": template("b", "description: '{{ d }}'")})
    for lesson in ("s08", "s09"):
        api.script(*(calls("read_file", path="x") for _ in range(10)), says("ok"))
        run(lesson, "A bug")
    assert all_text(api.requests[10]) == all_text(api.requests[21])
    assert system_of(api.requests[21]).count(raw) == 3


def test_each_built_in_template_has_its_record():
    records = [split_front_matter(path.read_text())[0] for path in BUILT_IN.iterdir()]
    assert {tuple(record) for record in records} == {("version", "owner", "score", "reason")}


@first_and_last("s09")
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("ok\n{{ jbo }}", ["line 5", "'jbo'"]),
        ("ok\n\n{% if %}", ["line 6"]),
        ("{{ job.__class__.__mro__ }}", ["line 4", "unsafe"]),
        ("{{ os.environ }}", ["environ"]),
        ("{% include '/etc/hostname' %}", ["line 4"]),
    ],
)
def test_a_faulty_template_is_named(run, api, workspace, lesson, body, words):
    write(workspace, {"prompts/identity.md": template(body).replace("\n", "\r\n").encode("utf-16")})
    assert_failed(run(lesson, "q"), 2, "identity.md", *words)
    assert api.requests == []
    assert "identity.md, line" in run(lesson, "--explain").stdout


def test_a_file_that_is_no_template_is_passed_over(worded, api, workspace, caplog):
    write(workspace, {"prompts/identity.md": "For another {{ program }}"})
    worded.ask("q")
    assert system_of(api.requests[0]).startswith("You are a cook.")
    assert "`version`" in caplog.text


def test_later_variables_win(worded, api, workspace):
    write(workspace, {"prompts/identity.md": template("{{ a }} {{ job }} {{ model }} {{ os }}")})
    worded.ask("q", state={"extras": {"job": "extra"}})
    assert system_of(api.requests[0]).startswith("config extra claude-sonnet-5-6 ")
    assert "claude-sonnet-5-6 -" not in system_of(api.requests[0])


def test_an_edit_applies_at_once_and_a_counter_stays_out_of_system(worded, api, workspace):
    chat = Conversation()
    for word in ("Made", "Did"):
        write(workspace, {"prompts/tool_hint.md": template(word + " {{ calls }} calls")})
        worded.ask("q", chat)
    assert "Made" not in system_of(api.requests[0])
    assert "Made 0 calls" in last_text(api.requests[0])
    assert "Did 1 calls" in last_text(api.requests[1])


def test_rollout_and_rollback(worded, api, workspace):
    users = [f"user-{n}" for n in range(20)]

    def reached(percent):
        new = template("<new>", f"version: 3\nrollout: {percent}")
        write(workspace, {"prompts/identity.next.md": new})
        return {user for user in users if worded.ask("q", Conversation(user)) == "<new>"}

    api.script(lambda request: says(system_of(request)[:5]))
    assert set() == reached(0) < reached("25%") < reached(75) < reached(100) == set(users)
    assert reached(0) == set()
    assert 900 < sum(bucket("identity", str(n)) < 10 for n in range(10_000)) < 1100
