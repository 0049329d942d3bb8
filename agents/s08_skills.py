"""The prompt holds an index of skills, and the model loads one when it needs it.

python agents/s08_skills.py --show-prompt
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
    add_skills,
    add_workspace_files,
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
    add_workspace_files(context)
    registry.register(add_skills(context))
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
