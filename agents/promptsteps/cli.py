"""The `promptsteps` command."""

import runpy
import sys
from argparse import Namespace

from rich.console import Console
from rich.text import Text

from promptsteps import local
from promptsteps.support import output
from promptsteps.support.errors import InputError, require
from promptsteps.support.options import Parser, folder, path
from promptsteps.support.output import escape, say
from promptsteps.support.session import finish
from promptsteps.support.settings import load_settings
from promptsteps.tooling.explain.command import explain_folder
from promptsteps.tooling.explain.report import AGENTS
from promptsteps.tooling.tutor import commands as tutor
from promptsteps.tooling.tutor import course, diffs

DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def main() -> None:
    output.set_up()
    parser = Parser(prog="promptsteps", description="How an agent's system prompt is made.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("list", help="list the lessons").set_defaults(do=lambda _: _list())

    run = commands.add_parser("run", help="run a lesson: run s03 [QUESTION] [options]")
    run.add_argument("lesson")
    run.set_defaults(do=lambda args: _run(args.lesson, sys.argv[3:]))

    diff = commands.add_parser("diff", help="show how the code and the prompt changed")
    diff.add_argument("old")
    diff.add_argument("new")
    diff.add_argument("--workspace", default=".", metavar="DIR", help="default: this folder")
    diff.add_argument("--all", action="store_true", help="every line, and each new module whole")
    diff.set_defaults(do=_diff)

    explain = commands.add_parser("explain", help="show which instruction files an agent loads")
    explain.add_argument(
        "folder", nargs="?", default=".", type=folder, metavar="DIR", help="where the agent starts"
    )
    explain.add_argument("--as", dest="agent", choices=AGENTS, help="whose rules")
    form = explain.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the files as JSON")
    form.add_argument("--check", action="store_true", help="exit 1 if a rule misses an agent")
    explain.set_defaults(do=explain_folder)

    practice = commands.add_parser("practice", help="make a folder of your own to practise in")
    practice.add_argument("folder", type=path, metavar="DIR")
    renewal = practice.add_mutually_exclusive_group()
    renewal.add_argument("--reset", metavar="FILE", help="restore one file, and keep yours")
    renewal.add_argument("--upgrade", action="store_true", help="renew the course's own files")
    practice.set_defaults(do=tutor.practice)

    check = commands.add_parser("check", help="check one exercise, or show your progress")
    check.add_argument("name", nargs="?", metavar="NAME")
    check.add_argument("--watch", action="store_true", help="check again on each save")
    check.set_defaults(do=tutor.check)

    for do in (tutor.hint, tutor.solution):
        shown = commands.add_parser(do.__name__, help=f"print an exercise's {do.__name__}")
        shown.add_argument("name", nargs="?" if do is tutor.hint else None, metavar="NAME")
        shown.set_defaults(do=do)

    model = commands.add_parser("model", help="show the local model's state, start or stop it")
    model.add_argument("action", nargs="?", choices=["start", "stop"])
    actions = {None: show_model, "start": start_model, "stop": stop_model}
    model.set_defaults(do=lambda args: actions[args.action]())

    # What follows `run LESSON` is the lesson's to parse, --help included.
    args = parser.parse_args(sys.argv[1:3] if sys.argv[1:2] == ["run"] else None)
    finish(lambda: args.do(args))


def _list() -> None:
    for script in course.lessons():
        print(f"{script.stem:<19}{course.summary(script)}")


def _run(name: str, arguments: list[str]) -> None:
    script = str(course.find_lesson(name))
    sys.argv = [script, *arguments]
    runpy.run_path(script, run_name="__main__")


def _diff(args: Namespace) -> None:
    old, new = course.find_lesson(args.old), course.find_lesson(args.new)
    pieces = (diffs.whole if args.all else diffs.brief)(old, new, args.workspace)
    for index, (title, text) in enumerate(pieces):
        _print_diff(f"\n{title}" if index else title, text)


def _print_diff(title: str, diff: str) -> None:
    text = Text()
    text.append(f"{title}\n", "bold")
    for line in output.escape(diff or "(no change)").split("\n"):
        text.append(f"{line}\n", DIFF_STYLES.get(line[:1]))
    if sys.stdout.isatty():
        Console(soft_wrap=True).print(text, end="")
    else:
        print(text.plain, end="")  # rich would turn the tabs into spaces.


def start_model() -> None:
    require("local", *local.MODULES)
    from promptsteps.local import background

    load_settings()
    if not (minutes := local.keep_alive()):
        raise InputError("LOCAL_KEEP_ALIVE is 0, so no server stays running. Give it some minutes.")
    url, key = background.ensure(minutes)
    say("Put these lines in the .env of any program that uses the SDK:")
    print(f"ANTHROPIC_BASE_URL={url}\nANTHROPIC_API_KEY={key}", flush=True)
    print(escape(f"ANTHROPIC_MODEL={local.model_name()}"), flush=True)
    say(f"The model stops after {minutes:g} idle minutes. Start it again, and the same lines work.")


def stop_model() -> None:
    require("local", "filelock", "platformdirs")
    from promptsteps.local import background

    print("Stopped the local model." if background.stop() else "The local model is not running.")


def show_model() -> None:
    require("local", "filelock", "platformdirs", "psutil")
    import psutil
    from platformdirs import user_cache_path

    from promptsteps.local import background

    if not (state := background.state()):
        lines = ["The local model is not running. The next script that needs it starts it."]
    elif "url" not in state or "model" not in state:
        lines = ["The local model is starting or stopping."]
    else:
        lines = [
            f"{state['model']['name']} is running at {state['url']} (pid {state['pid']}).",
            f"Memory: {psutil.Process(state['pid']).memory_info().rss / 1e9:.1f} GB",
            f"It exits after {state['minutes']:g} idle minutes, or on `promptsteps model stop`.",
            f"Its key is in {background.folder() / 'key.json'}",
        ]
    cache = user_cache_path("promptsteps")
    files = [f"  {f.stat().st_size / 1e9:.1f} GB  {f.name}" for f in sorted(cache.glob("*.gguf"))]
    print(escape("\n".join([*lines, f"Files in {cache}:", *(files or ["  none"])])))
