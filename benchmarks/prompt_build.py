"""How long s11 takes to build its prompt, as the workspace grows."""

import runpy
import statistics
import tempfile
import time
from argparse import Namespace
from pathlib import Path

from promptsteps import CallContext, Conversation
from promptsteps.support import endpoint
from promptsteps.tooling.tutor import course


def make_workspace(root, files, size):
    """At 1 and 1: two 4 KB instruction files, two imports, a persona, a memory and five skills."""

    def write(name, head=""):
        rules = "".join(f"- Rule {n} of `{name}`: keep it short.\n" for n in range(100 * size))
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(head + rules)

    (root / ".git").mkdir()
    folder = Path()
    for n in range(2 * files):
        folder = folder / "d" if n else folder
        write(folder / "AGENTS.md", "See @more.md\n\n")
        write(folder / "more.md")
    for name in ("SOUL.md", "MEMORY.md"):
        write(folder / name)
    for n in range(5 * files):
        write(f"skills/s{n}/SKILL.md", f"---\ndescription: What skill {n} is for.\n---\n")
    return root / folder


def milliseconds(files, size):
    """Return the first build, which parses each file, and the median of the next thirty."""
    with tempfile.TemporaryDirectory() as root:
        workspace = make_workspace(Path(root), files, size)
        args = Namespace(workspace=workspace, yes=False, budget=10**9, mode="full")
        agent = runpy.run_path(str(course.find_lesson("s11")))["build_agent"](args)
        times = []
        for _ in range(31):
            ctx = CallContext("A question", agent=agent, conversation=Conversation(), offline=True)
            started = time.perf_counter()
            agent.build_prompt(ctx)
            times.append(1000 * (time.perf_counter() - started))
    return times[0], statistics.median(times[1:])


def main():
    endpoint.choose(local=True)
    milliseconds(0, 2)  # Loads Jinja2.
    print("Building the prompt of s11")
    for label, files, size in [("usual", 1, 1), ("10x the files", 10, 1), ("10x the bytes", 1, 10)]:
        first, later = milliseconds(files, size)
        print(f"  {label}: {later:.1f} ms ({first:.0f} ms the first time)")


if __name__ == "__main__":
    main()
