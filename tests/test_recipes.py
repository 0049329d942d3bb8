import logging

import pytest

import recipes
from fake_api import all_text, calls, results_of, says
from helpers import write
from promptsteps import Conversation
from promptsteps.agent.layers import ProjectContext, StageHint


def test_the_hooks_that_log(agent, api, workspace, caplog):
    caplog.set_level(logging.INFO, "promptsteps")
    write(workspace, {"a/b.txt": "found"})
    agent.middleware = [
        recipes.Timing(),
        recipes.AuditText(),
        recipes.ForwardSlashes(),
        recipes.CountTokens(),
        recipes.show_changes(StageHint()),
    ]
    api.script(calls("read_file", path="a\\b.txt"), says("done"))
    agent.ask("q")
    assert results_of(api.requests[1])[0]["content"] == "found"
    assert api.requests[1]["messages"][1]["content"][1]["input"] == {"path": "a\\b.txt"}
    for words in ["2 steps", "said 'done'", "10 output tokens", "StageHint: stage_hint None -> 'F"]:
        assert words in caplog.text


def test_the_response_cache_is_for_each_user(agent, api, time_machine):
    time_machine.move_to(0, tick=False)
    agent.middleware = [recipes.ResponseCache()]
    api.script(says("first"), says("second"))
    answers = [agent.ask("q", Conversation(user)) for user in "aab"]
    assert (answers, len(api.requests)) == (["first", "first", "second"], 2)


@pytest.mark.parametrize(("seconds", "expected"), [(60, "ab"), (0, "aab")])
def test_the_resolver_cache(agent, seconds, expected):
    asked = []
    resolve = recipes.for_a_while(lambda ctx: asked.append(ctx.user) or "text", seconds)
    agent.middleware = [ProjectContext(resolve)]
    for user in "aab":
        agent.ask("q", Conversation(user))
    assert "".join(asked) == expected


@pytest.mark.parametrize(("role", "sees"), [("owner", True), ("viewer", False), ("typo", False)])
def test_the_role_filter(agent, api, role, sees):
    agent.middleware = [recipes.ProjectRecord(lambda _: {"name": "Teashop", "margin": "41%"})]
    agent.ask("q", Conversation("u", role))
    assert "Teashop" in all_text(api.requests[0])
    assert ("41%" in all_text(api.requests[0])) == sees


def test_a_conversation_keeps_its_model(agent, api):
    agent.middleware = [recipes.Router()]
    for questions in [("hi", "Design a till"), ("Design a till", "hi")]:
        chat = Conversation()
        for question in questions:
            agent.ask(question, chat)
    assert [r["model"].split("-")[1] for r in api.requests] == ["haiku"] * 2 + ["sonnet"] * 2
