"""The checks of the exercises of s01 to s03. A check's docstring is the exercise's hint."""

import inspect
import os
import random
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, validate_call

from promptsteps import Tools
from promptsteps.tooling.tutor.checking import (
    WrongAnswerError,
    block,
    expect,
    expect_in,
    expect_not_in,
    fresh,
    reply,
    script,
    text,
    use,
    words_of,
)


def _shop_with_two_files() -> tuple[Tools, dict[str, str]]:
    tools, files = Tools("."), {"hours.txt": fresh("opens"), "menu.txt": fresh("sencha")}
    for name, content in files.items():
        tools.write_file(name, content)
    return tools, files


def s01_send_result(exercise: Any) -> None:
    """The model has asked for one file or several. Who speaks next, and how will the model know
    which result belongs to which call? A call has an `id`, and `run_tool` in s01 shows the shape.
    """
    tools, files = _shop_with_two_files()
    calls, answer = [use("read_file", path=name) for name in files], fresh("answer")
    requests = script(reply(*calls), reply(text(answer)))
    came = exercise.agent_loop("What do hours.txt and menu.txt say?", tools)
    expect("The loop returns the model's last reply.", answer, came)
    sent = {each.get("tool_use_id"): each for each in requests[1]["messages"][-1]["content"]}
    for call in calls:
        result = words_of(sent[call.id].get("content", ""))
        expect_in("Each tool_result holds its own file's text.", files[call.input["path"]], result)


def s01_keep_the_turn(exercise: Any) -> None:
    """The API remembers nothing between requests: the model knows only what `messages` holds. Write
    down who has said what after two rounds of tool calls. Which of those are in the list?
    """
    tools, files = _shop_with_two_files()
    turns = []
    for name in files:
        thinking = block(
            "ThinkingBlock", type="thinking", thinking=fresh("plan"), signature=fresh("signed")
        )
        turns.append([thinking, text(f"I will read {name}."), use("read_file", path=name)])
    turns[-1].append(use("read_file", path="hours.txt"))  # A turn may hold several calls.
    question, answer = fresh("question"), fresh("answer")
    requests = script(*(reply(*turn) for turn in turns), reply(text(answer)))
    came = exercise.agent_loop(question, tools)
    expect("The loop returns the model's last reply.", answer, came)
    sent = requests[-1]["messages"]
    expect(
        "After two rounds of tool calls, the request holds the whole conversation.",
        ["user", "assistant", "user", "assistant", "user"],
        [message["role"] for message in sent],
    )
    expect_in("The conversation starts with the question.", question, words_of(sent[0]["content"]))
    for turn, kept in zip(turns, sent[1::2], strict=True):
        whole = [each.to_dict() for each in turn]
        expect("The assistant's turn goes back just as it came.", whole, kept["content"])
    for content, results in zip(files.values(), sent[2::2], strict=True):
        expect_in("Each tool_result holds its file's text.", content, words_of(results["content"]))


def s02_write_a_tool(exercise: Any) -> None:
    """The model never sees a tool's body. Read `schemas` in s02: where does the description come
    from, and where the arguments' types? What makes an argument optional in Python?
    """
    tool = exercise.price
    if not callable(tool):
        expect("`price` is the tool.", "a function", tool)
    schema = TypeAdapter(tool).json_schema()
    types = {
        name: schema["$defs"][each["$ref"].split("/")[-1]] if "$ref" in each else each
        for name, each in schema.get("properties", {}).items()
    }
    expect(
        "The schema takes each argument's type from its type hint.",
        {"tea": "string", "cups": "integer"},
        {name: each.get("type", "no single type") for name, each in types.items()},
    )
    expect("Only `tea` is required: `cups` has a default.", ["tea"], schema.get("required", []))
    description = (inspect.getdoc(tool) or "").lower()
    expect_in("The docstring is the tool's description, and names the unit.", "cent", description)
    # New prices, so that no answer can be typed in. Three cups stay under 1,000.
    cents = random.sample(range(101, 333), 3)
    prices = dict(zip(["sencha", "oolong", "assam"], cents, strict=True))
    exercise.PRICES.update(prices)
    for tea, cups in [("oolong", {"cups": 3}), ("assam", {}), ("sencha", {"cups": 2})]:
        arguments, total = {"tea": tea, **cups}, prices[tea] * cups.get("cups", 1)
        came = validate_call(tool)(**arguments)
        if not isinstance(came, str):
            expect("A tool's result goes to the model as text.", "a str", type(came).__name__)
        if str(total) not in re.findall(r"\d+", came):
            what = f"The check set PRICES[{tea!r}] to {prices[tea]}, and called price({arguments})."
            raise WrongAnswerError(what, f"text that holds the total in cents, {total}", repr(came))


class KettleError(Exception):
    """An error that no list of the usual ones would name."""


def s02_report_failure(exercise: Any) -> None:
    """An exception goes up to you, and the model never hears of it. Finding the tool can fail, and
    so can calling it. What would the model need to read in order to try another way?
    """
    poured, cause = fresh("poured"), fresh("no-water")

    def pour(tea: str) -> str:
        return f"{poured} {tea}"

    def boil() -> str:
        raise KettleError(cause)

    for case, call, failed, words in [
        ("a tool works", use("pour", tea="assam"), False, pour("assam")),
        ("a tool raises", use("boil"), True, cause),
        ("the tool is unknown", use(fresh("whisk")), True, ""),
        ("an argument is wrong", use("pour", colour="green"), True, ""),
    ]:
        try:
            came = exercise.run_tool(call, {"pour": pour, "boil": boil})
        except (KettleError, KeyError, TypeError) as error:
            if not failed:
                raise
            what = f"When {case}, the model is told and the agent goes on."
            wanted = "a tool_result with is_error true"
            raise WrongAnswerError(what, wanted, f"an exception, {error!r}") from None
        content = _content(case, call.id, came)
        expect(f"When {case}, is_error is {failed}.", failed, came.get("is_error", False))
        expect_in(f"When {case}, the content says what happened.", words, content)


def _content(case: str, call_id: str, result: object) -> str:
    match result:
        case {"type": "tool_result", "tool_use_id": answered, "content": content}:
            expect(f"When {case}, tool_use_id is the call's id.", call_id, answered)
            listed = isinstance(content, list) and all(isinstance(each, dict) for each in content)
            if (listed or isinstance(content, str)) and (words := words_of(content).strip()):
                return words
    wanted = "a dict with type 'tool_result', a tool_use_id, and some text as content"
    raise WrongAnswerError(f"When {case}, run_tool returns a tool_result.", wanted, repr(result))


def s03_join_parts(exercise: Any) -> None:
    """A separator belongs between two parts that say something. Decide which parts stay before you
    join any. Does Python count a string that holds only a newline as empty?
    """
    first, second, third = fresh("Identity"), f"## Rules\n\n- {fresh('rule')}", fresh("Tools")
    three = [first, second, third]
    for what, parts, kept in [
        ("SEPARATOR goes between the parts, in order.", three, three),
        ("An empty part leaves no separator.", ["", first, "", "", third, ""], [first, third]),
        ("A part of whitespace alone is empty too.", [first, " \n", third], [first, third]),
        ("Each part loses the whitespace around it.", [f"{first}\n", f" {third}"], [first, third]),
        ("With nothing to say, the prompt is empty.", ["", ""], []),
    ]:
        expected = exercise.SEPARATOR.join(kept)
        expect(f"{what}\n  Parts:    {parts!r}", expected, exercise.join_parts(parts))


def s03_fall_back(exercise: Any) -> None:
    """Try the files in order of preference, and stop as soon as you can. Is the question whether a
    file exists, or whether it says anything? What is returned when none does?
    """
    agents, claude = fresh("rule-in-AGENTS"), fresh("rule-in-CLAUDE")
    cases: list[tuple[str, dict[str, str], str]] = [
        ("With AGENTS.md alone, its text is the memory.", {"AGENTS": agents}, agents),
        ("With no AGENTS.md, CLAUDE.md is used.", {"CLAUDE": claude}, claude),
        ("With both files, only AGENTS.md is used.", {"AGENTS": agents, "CLAUDE": claude}, agents),
        ("A blank AGENTS.md gives way to CLAUDE.md.", {"AGENTS": " \n", "CLAUDE": claude}, claude),
        ("With two blank files, the memory is empty.", {"AGENTS": "", "CLAUDE": "\n"}, ""),
        ("With neither file, the memory is empty.", {}, ""),
    ]
    for number, (what, files, expected) in enumerate(cases):
        workspace = Path(f"shop{number}").absolute()
        workspace.mkdir()
        for stem, rule in files.items():
            (workspace / f"{stem}.md").write_text(rule, "utf-8")
        came = exercise.load_memory(workspace)
        expect(what, expected, came.strip() if isinstance(came, str) else came)


def s03_see_edits(exercise: Any) -> None:
    """A builder is made once, and asked for a prompt at every question. At which of those moments
    is the file read? What could the builder remember that an edit would not make stale?
    """
    file = Path("shop", "AGENTS.md").absolute()
    file.parent.mkdir()
    old, new, late = fresh("old-rule"), fresh("new-rule"), fresh("late-rule")
    file.write_text(old, "utf-8")
    os.utime(file, (1e9, 1e9))  # Long ago, so that the edit changes the file's time as well.
    builder = exercise.ContextBuilder(file.parent)

    def build() -> object:
        prompt = builder.build_system_prompt()
        expect_in("Every prompt holds IDENTITY.", exercise.IDENTITY, prompt)
        return prompt

    expect_in("The first prompt holds the text of AGENTS.md.", old, build())
    file.write_text(new, "utf-8")
    expect_in("After an edit to AGENTS.md, the next prompt has the new rule.", new, build())
    expect_not_in("After an edit to AGENTS.md, the old rule is gone.", old, build())
    file.unlink()
    expect_not_in("After AGENTS.md is deleted, its rule is gone.", new, build())
    builder = exercise.ContextBuilder(file.parent)
    build()
    file.write_text(late, "utf-8")
    expect_in("An AGENTS.md that is made later reaches the next prompt.", late, build())


def s03_git_branch(exercise: Any) -> None:
    """Start from `workspace`, which may not be the current folder. A branch's name can hold a
    slash, and a line ends in a newline. What does your code do when there is no .git at all?
    """
    # git must find no repository but the one made here, and no hook or signing key of the user's.
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        del os.environ[name]
    os.environ |= {"GIT_CEILING_DIRECTORIES": str(Path.cwd()), "GIT_CONFIG_GLOBAL": os.devnull}
    shop, plain = Path("shop").absolute(), Path("plain").absolute()
    (shop / ".git").mkdir(parents=True)
    plain.mkdir()

    def switch(branch: str) -> None:
        if shutil.which("git"):
            git = ["git", "-C", str(shop), "-c", "user.name=shop", "-c", "user.email=shop@test"]
            for words in ("init", f"checkout -b {branch}", "commit --allow-empty -m Open"):
                subprocess.run([*git, *words.split()], check=True, capture_output=True)
        else:  # With no git, a solution can only read this file.
            (shop / ".git/HEAD").write_text(f"ref: refs/heads/{branch}\n", "utf-8")

    switch(branch := fresh("kettle"))
    what = "Give the bare branch name of `workspace`, which is not the current folder."
    expect(what, branch, exercise.git_branch(shop))
    switch(branch := fresh("fix/menu"))
    what = "After a switch of branch, the answer is the whole new name."
    expect(what, branch, exercise.git_branch(shop))
    what = "A folder that is no repository has no branch."
    try:
        expect(what, "", exercise.git_branch(plain))
    except (OSError, subprocess.CalledProcessError) as error:
        raise WrongAnswerError(what, "''", f"an exception, {error!r}") from None
    tip = shop / ".git/refs/heads" / branch
    (shop / ".git/HEAD").write_bytes(tip.read_bytes() if tip.exists() else b"5" * 40)
    expect("A detached HEAD is on no branch.", "", exercise.git_branch(shop))
