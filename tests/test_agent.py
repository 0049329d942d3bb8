import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import promptsteps
from fake_api import all_text, calls, last_text, says, system_of
from helpers import ROOT, execute, first_and_last, write
from promptsteps import Conversation, Middleware, Section
from promptsteps.layers import UserContext

WRAPPERS = ["on_agent", "on_reasoning", "on_model_call", "on_acting"]


def with_hook(hook, function):
    return type("Custom", (Middleware,), {hook: staticmethod(function)})()


@pytest.mark.slow
def test_the_short_program(api, workspace):
    program = ROOT / "public/examples/own_agent.py"
    write(workspace, {"AGENTS.md": "The branch is kettle."})
    assert execute([sys.executable, program]).stdout == "ok\n"
    assert "kettle" in system_of(api.requests[0])


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    for name in promptsteps.__all__:
        assert getattr(promptsteps, name).__name__ == name
        assert f"| `{name}" in page


@pytest.mark.parametrize("hook", WRAPPERS)
def test_the_first_middleware_is_outermost(agent, api, hook):
    seen = []

    def named(name):
        def wrap(ctx, *rest):
            *value, proceed = rest
            seen.append(f"<{name}")
            result = proceed(*value)
            seen.append(f"{name}>")
            return result

        return with_hook(hook, wrap)

    agent.middleware = [named("a"), named("b")]
    api.script(calls("read_file", path="x"), says("ok"))
    assert agent.ask("q") == "ok"
    assert seen[:4] == ["<a", "<b", "b>", "a>"]


@pytest.mark.parametrize("hook", WRAPPERS)
def test_a_failing_hook_stops_the_question(agent, api, hook):
    ran = []
    agent.registry.tools["remove"] = lambda path: ran.append(path)
    agent.middleware = [with_hook(hook, lambda *_: 1 / 0)]
    api.script(calls("remove", path="x"), says("ok"))
    chat = Conversation()
    with pytest.raises(ZeroDivisionError):
        agent.ask("q", chat)
    assert ran == []
    # The loop can't tell whether a failing on_acting had run the tool, so it leaves a note.
    kept = ["Result: unknown" in message["content"] for message in chat.messages]
    assert kept == ([True] if hook == "on_acting" else [])


@pytest.mark.parametrize(
    "broken", [lambda _, s: s.clear() or 1 / 0, lambda *_: None, lambda *_: "x"]
)
def test_a_failing_prompt_hook_is_skipped(agent, api, caplog, broken):
    last = with_hook("on_system_prompt", lambda _, s: [*s, Section("n", f"{s[0].name} seen")])
    agent.middleware = [with_hook("on_system_prompt", broken), last]
    assert agent.ask("q") == "ok"
    assert system_of(api.requests[0]).endswith("identity seen")
    assert "Left out Custom" in caplog.text


def test_two_users_on_two_threads(agent, api):
    together = threading.Barrier(2, timeout=30)

    def meet(ctx, params, proceed):
        ctx.state.setdefault("mine", ctx.user)
        together.wait()
        assert ctx.state["mine"] == ctx.user
        return proceed(params)

    agent.middleware = [UserContext(), with_hook("on_model_call", meet)]
    api.script(lambda request: says(all_text(request)))

    def talk(user):
        chat = Conversation(user, f"{user}-role")
        return [agent.ask(f"{user}-question", chat) for _ in range(3)][-1]

    with ThreadPoolExecutor() as pool:
        one, two = pool.map(talk, ["user-one", "user-two"])
    assert "user-one-role" in one and "user-two" not in one
    assert "user-two-role" in two and "user-one" not in two


@first_and_last("s06")
def test_the_stage_hint_through_twelve_steps(run, api, lesson):
    api.script(*(calls("read_file", path=f"{n}") for n in range(11)), says("done"))
    assert run(lesson, "q").stdout == "done\n"
    sent = [last_text(request) for request in api.requests]
    assert [step for step, text in enumerate(sent, 1) if "stage_hint" in text] == [10]
    assert [step for step, text in enumerate(sent, 1) if "Sum up" in text] == [10]


@first_and_last("s06")
def test_agents_md_is_sent_once_in_five_questions(run, api, workspace, lesson):
    write(workspace, {"AGENTS.md": "Rule one\n\n---\n\nRule two"})
    api.script(*(r for _ in range(5) for r in (calls("read_file", path="x"), says("ok"))))
    assert run(lesson, stdin="q\n" * 5).stdout == "ok\n" * 5
    text = all_text(api.requests[-1])
    assert [text.count(words) for words in ("Rule one", "Rule two", "role is owner")] == [1, 1, 1]
    assert "The workspace holds: AGENTS.md" in system_of(api.requests[0])
