"""The prompt holds an index of skills, and the model loads one when it needs it.

python agents/s08_skills.py --show-prompt
"""

from argparse import Namespace

from promptsteps import terminal
from promptsteps.agent.layers import ProjectContext, StageHint, UserContext, list_files
from promptsteps.agent.loop import Agent
from promptsteps.prompt.builders import ContextBuilder
from promptsteps.prompt.skills import add_skills
from promptsteps.prompt.standard import add_builders
from promptsteps.prompt.workspace import add_workspace_files
from promptsteps.terminal.chat import chat
from promptsteps.tools import Tools
from promptsteps.tools.registry import ToolRegistry


def build_agent(args: Namespace) -> Agent:
    tools = Tools(args.workspace)
    registry = ToolRegistry()
    registry.register(tools.read_file)
    registry.register(terminal.ask_first(tools.write_file, args.yes))
    registry.register(terminal.ask_first(tools.shell, args.yes))
    context = ContextBuilder(args.workspace, registry)
    add_builders(context)
    add_workspace_files(context)
    registry.register(add_skills(context))
    middleware = [
        ProjectContext(list_files),
        UserContext(),
        StageHint(),
    ]
    return Agent(registry, context, middleware)


def main() -> None:
    args = terminal.parse_args(__doc__, "--yes", "--explain")
    chat(args, build_agent)


if __name__ == "__main__":
    main()
