"""Build an agent for the tea shop's counter from the public API, to the brief below.
Define `build_agent(workspace)`, which takes a folder's Path and returns the `Agent`.
Check: promptsteps check s13_your_agent. Run: python exercises/s13_your_agent.py "QUESTION"
"""

# The brief:
# - Its system prompt holds the workspace's AGENTS.md, and is the same for every question.
# - Its only tool is `read_file`, for that workspace.
# - A question that holds "open", in upper or lower case, comes with what hours.txt says at that
#   moment. No other question does.
# - Run as a program, it prints its answer to the question on the command line. The check imports
#   this file, so that part goes under `if __name__ == "__main__":`.

import sys
from pathlib import Path

from promptsteps import Agent, ContextBuilder, Request, ToolRegistry, Tools, add_builders


def build_agent(workspace: Path) -> Agent:
    tools, registry = Tools(workspace), ToolRegistry()
    registry.register(tools.read_file)
    context = ContextBuilder(workspace, registry)
    add_builders(context)

    @context.builder(priority=80, stable=False)
    def hours(request: Request) -> str:
        return tools.read_file("hours.txt") if "open" in request.question.lower() else ""

    return Agent(registry, context)


if __name__ == "__main__":
    print(build_agent(Path.cwd()).ask(sys.argv[1]))
