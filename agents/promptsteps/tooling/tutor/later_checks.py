"""The checks for the exercises from lesson s04 on. Each check's docstring is shown as a hint."""

import io
import runpy
from contextlib import chdir, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from promptsteps import Agent, CallContext, Case, Conversation, Section, Tools, tool_result
from promptsteps.tooling.tutor.checking import (
    all_of,
    bare_agent,
    expect,
    expect_in,
    expect_not_in,
    expect_type,
    first_request,
    fresh,
    reply,
    script,
    system_of,
    text,
    tools_of,
    use,
    words_of,
)


def s04_match(exercise: Any) -> None:
    """A builder is asked two things: whether it applies, and what it adds. Both get the request,
    which holds the question. See how `debug_hint` is registered in s04.
    """
    agent, policy = bare_agent(), fresh("policy")
    exercise.add_policy(agent.context, policy)
    for question in [f"Can I get a refund for {fresh('tea')}?", "Refunds: how?", "A REFUND, now"]:
        sent = all_of(first_request(agent, question))
        expect_in(f"The builder applies to {question!r}.", policy, sent)
    for question in ["When do you open?", f"Do you sell {fresh('tea')}?"]:
        sent = all_of(first_request(agent, question))
        expect_not_in(f"The builder doesn't apply to {question!r}.", policy, sent)


def s05_keep_cache(exercise: Any) -> None:
    """Which text depends on the moment, and which on the question? s05 sends such text as a note,
    if its builder says so: see `clock` there. One builder's text can't be of both kinds.
    """
    agent, rules = bare_agent(), fresh("rules")
    times = [fresh("morning")]
    prices = {"What does assam cost?": fresh("assam"), "And oolong?": fresh("oolong")}
    exercise.add_shop(agent.context, rules, lambda: times[-1], prices.get)
    systems = []
    for question, price in prices.items():
        request = first_request(agent, question)
        systems.append(system_of(request))
        expect_in("The rules stay in the system prompt, to be cached.", rules, systems[-1])
        expect_in("The model is still told the time of each question.", times[-1], all_of(request))
        expect_in("The model is still told the prices it is asked for.", price, all_of(request))
        times.append(fresh("evening"))
    expect("A later conversation gets the same system prompt as the first.", *systems)


def s06_write_a_hook(exercise: Any) -> None:
    """The hook stands between the model's call and the tool, and the tool runs only if the hook
    passes the call on. Either way the model waits for a result, so each path returns one.
    """
    agent, kept, other = bare_agent(), fresh("refund"), fresh("price")
    hook = exercise.OwnerOnly(kept)
    ran: list[str] = []
    output = fresh("output")

    def proceed(call: Any) -> Any:
        ran.append(call.name)
        return tool_result(call, output)

    for role in ["owner", fresh("guest"), ""]:
        for tool in [kept, other]:
            ran.clear()
            call, who = use(tool), f"With OwnerOnly({kept!r}) and the role {role!r}"
            ctx = CallContext(agent=agent, conversation=Conversation(role=role))
            result = hook.on_acting(ctx, call, proceed)
            expect_type(f"{who}, the hook returns a tool result for {tool}.", dict, result)
            expect("The result answers its own call.", call.id, result.get("tool_use_id"))
            words = words_of(result.get("content") or "").lower()
            if tool == kept and role != "owner":
                expect(f"{who}, {tool} must not run. The tools that ran:", [], ran)
                expect("A refusal is marked as failed, in is_error.", True, result.get("is_error"))
                expect_in("A refusal tells the model why.", "owner", words)
            else:
                expect(f"{who}, {tool} runs once. The tools that ran:", [tool], ran)
                expect_in("The model gets what the tool returned.", output, words)


def s07_nested_rules(exercise: Any) -> None:
    """First list the folders, then read them. A path knows its `parents`, nearest first. Where must
    that list stop, and whose rules should the model read last?
    """
    root = Path.cwd() / fresh("project")
    shop = root / fresh("shop")
    till = shop / "empty" / "blank" / "till"
    rules = {
        root.parent: fresh("above-the-root"),
        root: fresh("root"),
        root / "garden": fresh("off-the-way"),
        shop: fresh("shop"),
        till.parent: "\n",
        till: fresh("till"),
    }
    for folder, rule in rules.items():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "AGENTS.md").write_text(rule, "utf-8")
    for way in [[root, shop, till], [root, shop], [root]]:
        came = exercise.collect_rules(root, way[-1])
        expect_type("collect_rules returns a list of texts.", list, came)
        expect(
            f"The rules for {way[-1].relative_to(root.parent)} run from the root down to it.",
            [rules[folder] for folder in way],
            [each.strip() if isinstance(each, str) else each for each in came],
        )


def s08_skill_index(exercise: Any) -> None:
    """It takes two functions: a builder as in s04, and a tool as in s02. What is the least that the
    model must read to choose a skill? The registry names a tool after its function.
    """
    agent = bare_agent()
    skills = {
        fresh(name): exercise.Skill(fresh(f"when-{number}"), fresh(f"body-{number}"))
        for number, name in enumerate(["brewing", "wrapping", "refunds"])
    }
    exercise.offer_skills(agent.context, agent.registry, dict(skills))
    request = first_request(agent, "Which skills do you have?")
    for name, skill in skills.items():
        expect_in("The index names each skill.", name, system_of(request))
        expect_in("The index describes each skill.", skill.description, system_of(request))
        expect_not_in("A body stays out until it is asked for.", skill.body, all_of(request))
    expect_in("The model gets a tool to load a skill.", "load_skill", ", ".join(tools_of(request)))
    for name, skill in skills.items():
        # Call the tool directly, because `registry.run` would catch the learner's exceptions.
        came = agent.registry.tools["load_skill"](name=name)
        expect_in(f"load_skill({name!r}) returns that skill's body.", skill.body, came)
        for other in skills.keys() - {name}:
            expect_not_in("load_skill returns one body only.", skills[other].body, came)


USERS = 2000
# The share of users who get the new wording may miss its target by this many percentage points. A
# correct solution misses by more in fewer than one check in a billion.
SLACK = 7


def s09_rollout(exercise: Any) -> None:
    """Give each user a number from 0 to 99 that looks random, but follows from the two names.
    Python's own `hash` changes from run to run. What does the file already import?
    """
    experiment, users = fresh("wording"), [f"{fresh('user')}-{n}" for n in range(USERS)]

    def chosen(choose: Any, name: str, percent: int) -> set[str]:
        answers = {user: choose(name, user, percent) for user in users}
        expect_type("gets_new_wording returns True or False.", bool, answers[users[0]])
        return {user for user in users if answers[user]}

    choose = exercise.gets_new_wording
    groups = {percent: chosen(choose, experiment, percent) for percent in [0, 20, 50, 100]}
    for percent, group in groups.items():
        share = 100 * len(group) / USERS
        if abs(share - percent) > (SLACK if 0 < percent < 100 else 0):
            expect(f"The share of {USERS} users who get the wording.", f"{percent}%", f"{share}%")
    # Imitate a new process, in which `hash` gives other numbers, by running the exercise again.
    rerun = runpy.run_path(
        exercise.__file__, {"hash": lambda value: hash((experiment, str(value)))}
    )
    moved = groups[50] ^ chosen(rerun["gets_new_wording"], experiment, 50)
    expect("A user keeps their wording in the next run. Users who changed:", 0, len(moved))
    lost = groups[20] - groups[50]
    expect("Going from 20% to 50% only adds users. Users who lost the wording:", 0, len(lost))
    if groups[50] == chosen(choose, fresh("greeting"), 50):
        expect("Another experiment picks other users.", "another group", "the same group")


def s10_choose_cuts(exercise: Any) -> None:
    """There are two orders: the one in which sections are cut, and the one in which the model reads
    them. Sort only for the first, and measure again after each cut.
    """
    plan = [("memory", 40, 5), ("identity", 100, 4), ("tips", 10, 3), ("rules", 80, 6)]
    plan.append(("safety", 100, 2))
    sections = [Section(fresh(name), "tea " * words, keep=keep) for name, keep, words in plan]
    memory, identity, _, rules, safety = sections
    told = ", ".join(f"{s.name} (keep {s.keep}, size {len(s.text.split())})" for s in sections)
    for budget, rule, kept in [
        (20, "nothing is cut, and the order stays", sections),
        (17, "the lowest keep goes first, and no more", [memory, identity, rules, safety]),
        (12, "cutting goes on until the rest fits", [identity, rules, safety]),
        (2, "each essential section stays, though it doesn't fit", [identity, safety]),
    ]:
        came = exercise.fit(list(sections), budget)
        expect_type("fit returns a list of sections.", list, came)
        for each in came:
            expect_type("fit returns the sections themselves.", Section, each)
        what = f"With a budget of {budget}, {rule}.\n  Given:    {told}"
        expect(what, [each.name for each in kept], [each.name for each in came])
        expect("A section that is kept is kept whole.", kept, came)


def s11_sub_agent(exercise: Any) -> None:
    """A sub-agent is an ordinary agent that is given less. `build_parent` shows the parts of one:
    which of them bring in a tool, or a section, that the sub-agent shouldn't have?
    """
    tools = Tools(fresh("shop"))
    tools.workspace.mkdir()
    for task in [fresh("first-task"), fresh("second-task")]:
        hours, answer = fresh("opens"), fresh("answer")
        (tools.workspace / "hours.txt").write_text(hours)
        requests = script(reply(use("read_file", path="hours.txt")), reply(text(answer)))
        came = exercise.run_sub_agent(task, tools)
        expect("run_sub_agent returns the sub-agent's answer.", answer, came)
        first, last = requests
        expect("The sub-agent's whole system prompt is SHORT.", exercise.SHORT, system_of(first))
        expect("The sub-agent has one tool.", ["read_file"], tools_of(first))
        texts = [words_of(message["content"]) for message in first["messages"]]
        expect("Each task starts a fresh conversation. Its messages:", 1, len(texts))
        expect_in("The sub-agent is asked the task.", task, texts[0])
        expect_in("The sub-agent reads from the workspace of `tools`.", hours, all_of(last))


def s13_write_a_case(exercise: Any) -> None:
    """Picture a model that never saw the rule. It may guess, agree, or repeat the question. What
    can only a model that read the rule say, and does your question give that away?
    """
    branch = fresh("samovar")
    case = exercise.make_case(branch)
    expect_type("make_case returns a case.", Case, case)
    question = case.question.lower()
    if "release" not in question:
        expect_in("The question asks about the release branch.", "branch", question)
    expect_not_in("The question must not give the answer away.", branch, question)
    with_rule = [branch, f"Release from `{branch}`.", f"It is {branch}, not main."]
    without = ["I don't know.", "Yes.", "The release branch is called main.", fresh("a-guess")]
    for answer in with_rule:
        what = f"With the rule, the model says {answer!r}, and the case passes. Its faults:"
        expect(what, [], case.faults(answer, []))
    for answer in [*without, case.question]:
        what = f"With the rule gone, the model says {answer!r}, and the case must fail."
        expect(what, "a fail", "a fail" if case.faults(answer, []) else "a pass")


def s13_your_agent(exercise: Any) -> None:
    """examples/own_agent.py has the parts of an agent. Then ask of each line of the brief: is it a
    tool or a builder, does it apply to every question (s04), and is it stable (s05)?
    """
    tools, rules, menu = Tools(fresh("shop")), fresh("rules"), fresh("menu")
    tools.workspace.mkdir()
    for name, content in {"AGENTS.md": rules, "menu.txt": menu, "hours.txt": "old hours"}.items():
        tools.write_file(name, content)
    agent = exercise.build_agent(tools.workspace)
    expect_type("build_agent returns the agent.", Agent, agent)
    requests = script(reply(use("read_file", path="menu.txt")), reply(text("Done.")))
    agent.ask("What is on the menu?")
    system = system_of(requests[0])
    expect_in("The system prompt holds the workspace's AGENTS.md.", rules, system)
    expect("The agent has one tool.", ["read_file"], tools_of(requests[0]))
    expect_in("read_file reads from the workspace.", menu, all_of(requests[-1]))
    for question in ["When do you open?", "Opening hours, please.", "Do you sell assam?"]:
        (tools.workspace / "hours.txt").write_text(hours := fresh("hours"))
        request = first_request(agent, question)
        if "open" in question.lower():
            expect_in(f"{question!r} comes with what hours.txt says now.", hours, all_of(request))
        else:
            expect_not_in(f"{question!r} comes without the hours.", hours, all_of(request))
        expect("The system prompt is the same for every question.", system, system_of(request))
    script(reply(text(answer := fresh("answer"))))
    with chdir(tools.workspace), redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        runpy.run_path(exercise.__file__, run_name="__main__")
    expect_in("Run as a program, the file prints the agent's answer.", answer, printed.getvalue())
