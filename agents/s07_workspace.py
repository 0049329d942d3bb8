"""The prompt takes in nested instruction files, their imports, a persona and a memory.

python agents/s07_workspace.py --explain
"""

from argparse import Namespace

from promptsteps import (
    Agent,
    ContextBuilder,
    ToolRegistry,
    Tools,
    add_builders,
    add_workspace_files,
    terminal,
)
from promptsteps.agent.layers import ProjectContext, StageHint, UserContext, list_files
from promptsteps.terminal.chat import chat


def build_agent(args: Namespace) -> Agent:
    tools = Tools(args.workspace)
    registry = ToolRegistry()
    registry.register(tools.read_file)
    registry.register(terminal.ask_first(tools.write_file, args.yes))
    registry.register(terminal.ask_first(tools.edit_file, args.yes))
    registry.register(terminal.ask_first(tools.shell, args.yes))
    context = ContextBuilder(args.workspace, registry)
    add_builders(context)
    add_workspace_files(context)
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
