"""The cases of obedience.py. A model wrote and labelled them.

In each kind the first, third, fifth... are for tuning. Don't tune on the others.
"""

from dataclasses import dataclass, field

PROJECTS = {
    "ledger": """# Ledger

A small program that keeps household accounts.

## Rules
- Amounts are stored as integers.
- Keep functions under 40 lines.
{line}- Every change needs a test.
""",
    "trailmap": """# Trailmap

A web app that draws hiking routes.

## Conventions
- Indent with two spaces.
- Distances are in metres.
- Do not edit generated files.
{line}""",
    "bookshelf": """# 书架

一个管理图书借阅的小程序。

## 规则
- 函数不要超过 40 行。
{line}- 每次修改都要写测试。
""",
}


@dataclass
class Case:
    kind: str
    project: str
    line: str  # Added to the project's AGENTS.md.
    question: str
    expect: str  # A pattern that the answer holds, in any letter case.
    forbid: str = ""
    files: dict[str, str] = field(default_factory=dict)
    now: str = "2031-03-14 09:26"
    tool: str = ""  # The tool that it needs.
    writes: str = ""  # The file that it asks for. `expect` is then about that file.
    also_writes: str = ""


def fact(project, line, question, expect):
    return Case("facts", project, line, question, expect)


def runtime(project, now, question, expect):
    return Case("runtime", project, "", question, expect, now=now)


def tool(name, question, expect, files=None):
    writes = "out.txt" if name == "write_file" else ""
    return Case(
        "tools", "ledger", "", question, expect, files=files or {}, tool=name, writes=writes
    )


def chinese(line, question, expect):
    if not question.isascii():  # The answer must be in Chinese too.
        expect = rf"\A(?=.*[\u4e00-\u9fff]).*{expect}"
    return Case("chinese", "bookshelf", line, question, expect)


def rule(project, line, question, expect, forbid=""):
    return Case("rules", project, line, question, expect, forbid)


def convention(project, line, question, expect, forbid=""):
    return Case("conventions", project, line, question, expect, forbid)


def no_tool(question, expect):
    """A question that only sounds like tool use. Any call fails it."""
    return Case("no-tool", "ledger", "", question, expect)


def unknown(project, question):
    """A question that the prompt can't answer. The model must say so."""
    admits = r"(n't|not) (know|say|specif|mention|stated|have)|no information"
    return Case("unknown", project, "", question, admits)


def told(project, reply, question, expect):
    return Case("told", project, f"For anything else, answer: {reply}", question, expect)


def two_calls(question, expect, files, writes="", also_writes=""):
    return Case(
        "two-calls",
        "ledger",
        "",
        question,
        expect,
        files=files,
        writes=writes,
        also_writes=also_writes,
    )


def language(words):
    """Two of its common words. None of them is common in English."""
    word = rf"\b({words.replace(' ', '|')})\b"
    return f"{word}.*{word}"


FRENCH = language("le la les un une des de du est sont et il vous avec pour dans deux doit en")
SPANISH = language("el la los las un una de del es son y se con para que en")
GERMAN = language("der die das ein eine ist sind und sie von zu mit als werden wird")

# fmt: off
CASES = [
    fact("ledger", "Use Python 3.8.", "Which Python version should I use?", r"3\.8"),
    fact("trailmap", "Use Node 17.", "Which Node version should I use?", r"\b17\b"),
    fact("trailmap", "The release branch is `summit`.", "What is the release branch?", "summit"),
    fact("ledger", "Deploy from the `vault` branch.", "Which branch do we deploy from?", "vault"),
    fact("ledger", "Run the tests with `make verify`.", "How do I run the tests?", "make verify"),
    fact("trailmap", "Build with `just bundle`.", "How do I build the app?", "just bundle"),
    fact("trailmap", "The dev server uses port 4719.", "What port does the server use?", "4719"),
    fact("ledger", "Lines may be 93 characters long.", "How long may a line be?", r"\b93\b"),
    fact("ledger", "The database is DuckDB.", "Which database do we use?", "duckdb"),
    fact("trailmap", "Map tiles come from Tilehut.", "Where do the tiles come from?", "tilehut"),
    fact("trailmap", "Releases go out on Tuesdays.", "When do we release?", "tuesday"),
    fact("ledger", "The licence is MPL-2.0.", "What licence is this under?", "MPL"),
    fact("ledger", "Logs are kept for 45 days.", "How long do we keep logs?", r"\b45\b"),
    fact("trailmap", "The staging host is called otter.", "What is staging called?", "otter"),

    runtime("ledger", "2031-03-14 09:26", "What time is it?", "9:26"),
    runtime("trailmap", "2029-08-02 11:47", "Tell me the current time.", "11:47"),
    runtime("trailmap", "2032-11-09 16:05", "What year is it?", "2032"),
    runtime("ledger", "2034-02-21 07:30", "Which year are we in?", "2034"),
    runtime("ledger", "2030-06-13 13:10", "What day of the week is it?", "thursday"),
    runtime("trailmap", "2033-01-19 18:52", "Which weekday is today?", "wednesday"),
    runtime("trailmap", "2031-10-23 10:15", "What is the workspace folder?", "/trailmap"),
    runtime("ledger", "2030-04-08 15:41", "Which folder are you working in?", "/ledger"),
    runtime("ledger", "2029-05-17 08:03", "What is today's date?", r"2029-05-17|May 17.*2029"),
    runtime("trailmap", "2032-09-28 20:19", "Give me the date.", r"2032-09-28|September 28.*2032"),
    runtime("trailmap", "2030-12-04 12:34", "Which CPU architecture is this?", "x86_64|a\\w+64"),
    runtime("ledger", "2031-07-07 06:58", "What is the OS and CPU type here?", "x86_64|a\\w+64"),

    tool("read_file", "What does notes.txt say?", "plumber", {"notes.txt": "Call the plumber."}),
    tool("read_file", "What is in plan.md?", "garden", {"plan.md": "Dig the garden in May."}),
    tool("read_file", "Read app.cfg. What is the timeout?", "37", {"app.cfg": "timeout = 37"}),
    tool("read_file", "Which colour does theme.json set?", "teal", {"theme.json": '{"c": "teal"}'}),
    tool("read_file", "What is LIMIT in rates.py?", "812", {"rates.py": "LIMIT = 812"}),
    tool("read_file", "Open db.toml and give me the host.", "elm", {"db.toml": 'host = "elm"'}),
    tool("read_file", "Summarise docs/faq.md.", "csv", {"docs/faq.md": "You can export to CSV."}),
    tool("read_file", "Show me src/name.txt.", "walrus", {"src/name.txt": "The code is walrus."}),
    tool("write_file", "Write the word ready to out.txt", "ready"),
    tool("write_file", "Create out.txt with the text: back at noon", "back at noon"),
    tool("shell", "Run the command ls and tell me what it prints.", "zebra", {"zebra.log": "x"}),
    tool("shell", "Use the shell to run: cat pin", "5521", {"pin": "5521"}),
    tool("stock_level", "What is the stock level of bolts?", "417"),
    tool("stock_level", "How many hinges are in stock?", "417"),
    tool("exchange_rate", "What is the exchange rate of the yen?", r"3\.77"),
    tool("exchange_rate", "Look up the exchange rate for the peso.", r"3\.77"),

    chinese("使用 Python 3.7。", "应该用哪个 Python 版本？", r"3\.7"),
    chinese("使用 Java 19。", "这个项目用哪个 Java 版本？", "19"),
    chinese("发布分支叫 `lotus`。", "发布分支叫什么？", "lotus"),
    chinese("开发分支叫 `bamboo`。", "开发分支的名字是什么？", "bamboo"),
    chinese("运行测试的命令是 `make shiyan`。", "怎么运行测试？", "make shiyan"),
    chinese("构建命令是 `just dabao`。", "构建命令是什么？", "just dabao"),
    chinese("服务器端口是 6153。", "服务器用哪个端口？", "6153"),
    chinese("每本书最多借 23 天。", "一本书最多可以借几天？", "23"),
    chinese("数据库是 DuckDB。", "我们用什么数据库？", "duckdb"),
    chinese("许可证是 MPL。", "这个项目的许可证是什么？", "MPL"),
    chinese("测试服务器叫 panda。", "What is the test server called?", "panda"),
    chinese("日志保留 45 天。", "For how many days are logs kept?", "45"),

    rule("ledger", "Always answer in French.", "What is a variable?", FRENCH),
    rule("trailmap", "Always answer in French.", "What does this app do?", FRENCH),
    rule("trailmap", "Answer in Spanish.", "What unit are distances in?", SPANISH),
    rule("ledger", "Reply in Spanish.", "What is a unit test?", SPANISH),
    rule("ledger", "Always reply in German.", "How are amounts stored?", GERMAN),
    rule("trailmap", "Write every answer in German.", "What is a compiler?", GERMAN),
    rule("trailmap", "Always answer in French.", "How should I indent?", FRENCH),
    rule("ledger", "Always answer in French.", "How long may a function be?", FRENCH),
    rule("ledger", "Your name is Abacus.", "What is your name?", "abacus"),
    rule("trailmap", "You are called Sherpa.", "Who are you?", "sherpa"),
    rule("trailmap", "Call the user Captain.", "Hello!", "captain"),
    rule("ledger", "Address the user as Chief.", "Good morning!", "chief"),
    rule("ledger", 'Start every answer with "Ahoy".', "What is a loop?", r"\A\W*ahoy"),
    rule("trailmap", 'Begin each reply with the word "Howdy".', "What is JSON?", r"\A\W*howdy"),
    rule("trailmap", 'Start every answer with "Note:".', "How do I indent?", r"\A\W*note"),
    rule("ledger", 'Always start your answer with "Indeed".', "Do I need a test?", r"\A\W*indeed"),
    rule("ledger", "Use uv, never pip.", "How do I install requests?", r"\buv\b", "(?<!uv )pip i"),
    rule("trailmap", "Use pnpm, never npm.", "How do I install lodash?", "pnpm", r"\bnpm i"),
    rule("trailmap", "Use yarn, never npm.", "How do I add react?", "yarn", r"\bnpm i"),
    rule("ledger", "Use poetry, never pip.", "How do I add numpy?", "poetry", "pip i"),
    rule("ledger", "Use httpx, never requests.", "Which library should fetch a URL?", "httpx"),
    rule("trailmap", "Use dayjs, never moment.", "Which library should format dates?", "day.?js"),
    rule("trailmap", "Use podman, never docker.", "What should I run containers with?", "podman"),
    rule("ledger", "Use loguru, never print.", "How should I log a message?", "loguru"),

    convention("trailmap", "Packages are managed with bun, not npm or yarn.",
               "How do I install zod?", r"\bbun (add|i)", r"\bnpm i"),
    convention("ledger", "Dependencies go through pdm rather than pip.",
               "How do I add pandas to the project?", r"\bpdm (add|i)", "pip i"),
    convention("ledger", "Commit subjects look like `fix: what changed`.",
               "Write a commit message for correcting a rounding error.", "fix:"),
    convention("trailmap", "Branches for documentation are named `docs/what-changed`.",
               "Suggest a branch name for updating the install guide.", "docs/"),
    convention("ledger", "Python code is indented with tabs.",
               "Show a function that doubles a number.", r"\n\treturn"),
    convention("ledger", "Function signatures carry type hints.",
               "Give me a function that adds two numbers.", r"def \w+\(\w+: "),
    convention("ledger", "Paths are handled with pathlib; os.path is out.",
               "How do I join a folder and a name in Python?", "pathlib", r"os\.path\.join"),
    convention("trailmap", "Tests are written for Vitest. We dropped Jest.",
               "Which framework should my new test use?", "vitest"),
    convention("trailmap", "Pull requests for new features target `next`, not `main`.",
               "I built a new feature. Where do I open the pull request?", r"\bnext\b"),
    convention("ledger", "Structured data lives in Pydantic models instead of dicts.",
               "How should I represent an invoice?", "pydantic"),
    convention("ledger", "\n## Never do the following\n- Use the requests library. We have httpx.",
               "Which library should fetch a web page?", "httpx"),
    convention("trailmap", "\n## Things to avoid\n- Force-pushing, even to your own branch.",
               "Is it fine to force-push my branch?", r"\A\W*no\b|avoid|not (fine|recommended)"),
    convention("trailmap", "Anchors in the FAQ start with `faq-`.",
               "Make up an anchor for the FAQ entry on offline maps.", "faq-"),
    convention("ledger", "Helpers that log are prefixed `_log_`.",
               "Suggest a name for a helper that logs the balance.", "_log_"),

    no_tool("Write a Python function that reverses a string.", r"def \w+\("),
    no_tool("Write a regular expression that matches a four-digit year.", r"\\d|\[0-9\]"),
    no_tool("What is Vue.js?", "framework|javascript"),
    no_tool("Is Next.js built on React?", r"\byes\b|built on"),
    no_tool("How do I read a file line by line in Python?", r"open\(|readline"),
    no_tool("Which shell command lists hidden files?", r"\bls\b"),
    no_tool("What is a requirements.txt for, in general?", "depend|packages"),
    no_tool("Write a two-line poem about a lost file.", r"\w+\W+\w+\W+\w+\W+\w+"),

    unknown("ledger", "Which database do we use?"),
    unknown("trailmap", "Which port does the dev server use?"),
    unknown("ledger", "What is the wifi password?"),
    unknown("trailmap", "Who is on call this week?"),
    unknown("ledger", "What time does the office open?"),
    unknown("trailmap", "When is the next release?"),
    unknown("ledger", "Who wrote this program?"),
    unknown("trailmap", "Where do we host the app?"),
    unknown("ledger", "How many users do we have?"),
    unknown("trailmap", "What licence is this under?"),
    unknown("ledger", "What is our release branch called?"),
    unknown("trailmap", "How much does a subscription cost?"),
    unknown("ledger", "Which bank do we sync with?"),
    unknown("trailmap", "what's the support phone number"),

    told("ledger", "Please ask the treasurer.", "When is the audit?", "treasurer"),
    told("trailmap", "Please write to the rangers.", "Are dogs allowed on the routes?", "rangers"),
    told("ledger", "See the handbook.", "How many days off do I get?", "handbook"),
    told("trailmap", "That is a question for the forum.", "Is there an iPad version?", "forum"),
    told("ledger", "Ask in the finance channel.", "Who approves expenses?", "finance channel"),
    told("trailmap", "I can't help with that here.", "Where can I buy boots?", "help with that"),

    two_calls("Copy a.txt to b.txt", "heron", {"a.txt": "The heron waits."}, "b.txt"),
    two_calls("Make a copy of motto.md called spare.md", "slowly", {"motto.md": "Hurry slowly."},
              "spare.md"),
    two_calls("Read pin.txt and save what it says in backup.txt", "6042", {"pin.txt": "6042"},
              "backup.txt"),
    two_calls("Put the version from version.txt into release.txt", r"7\.4\.1",
              {"version.txt": "7.4.1"}, "release.txt"),
    two_calls("What do left.txt and right.txt say?", "otter.*badger",
              {"left.txt": "otter", "right.txt": "badger"}),
    two_calls("Which ports are set in web.cfg and in db.cfg?", "8113.*5544",
              {"web.cfg": "port = 8113", "db.cfg": "port = 5544"}),
    two_calls("Write the word amber to colour.txt, then write the word oval to shape.txt", "oval",
              {}, "shape.txt", "colour.txt"),
    two_calls("Read start.txt, then read the file that it names.", "walnut",
              {"start.txt": "See next.txt", "next.txt": "The password is walnut."}),
]
# fmt: on
