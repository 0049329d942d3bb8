"""The loop moves into the package, and middleware changes it through five hooks.

python agents/s06_middleware.py "What is my role?"
"""

from argparse import Namespace

from promptsteps import (
    Agent,
    ContextBuilder,
    ProjectContext,
    StageHint,
    ToolRegistry,
    Tools,
    UserContext,
    add_builders,
    ask_first,
    chat,
    list_files,
    parse_args,
)


def build_agent(args: Namespace) -> Agent:
    tools = Tools(args.workspace)
    registry = ToolRegistry()
    registry.register(tools.read_file)
    registry.register(ask_first(tools.write_file, args.yes))
    registry.register(ask_first(tools.edit_file, args.yes))
    registry.register(ask_first(tools.shell, args.yes))
    context = ContextBuilder(args.workspace, registry)
    add_builders(context)
    middleware = [
        ProjectContext(list_files),
        UserContext(),
        StageHint(),
    ]
    return Agent(registry, context, middleware)


def main() -> None:
    args = parse_args(__doc__, "--yes", "--explain")
    chat(args, build_agent)


if __name__ == "__main__":
    main()
