"""A prompt bug raises no exception, so measure what each section is worth.

python agents/s13_evals.py --eval evals.toml
"""

from argparse import Namespace

from promptsteps import (
    Agent,
    Budget,
    ContextBuilder,
    Masking,
    Permissions,
    ProjectContext,
    PromptMode,
    RepeatStop,
    SandboxedTools,
    StageHint,
    Summarise,
    Templates,
    TextChecks,
    ToolRegistry,
    Tools,
    UserContext,
    add_builders,
    add_skills,
    add_workspace_files,
    chat,
    confirm,
    delegate,
    evaluate,
    list_files,
    make_rules,
    parse_args,
)


def build_agent(args: Namespace) -> Agent:
    tools = SandboxedTools(args.workspace) if args.sandbox else Tools(args.workspace)
    registry = ToolRegistry()
    registry.register(tools.read_file)
    registry.register(tools.write_file)
    registry.register(tools.edit_file)
    registry.register(tools.shell)
    registry.register(delegate)
    context = ContextBuilder(args.workspace, registry)
    add_builders(context)
    add_workspace_files(context)
    registry.register(add_skills(context))
    rules = make_rules(registry, args.allow, args.ask, args.deny)
    middleware = [
        ProjectContext(list_files),
        UserContext(),
        StageHint(),
        PromptMode(args.mode),
        Templates(args.workspace / "prompts", {"job": "coding assistant"}),
        TextChecks(args.block),
        Masking(enabled=not args.no_mask),
        Budget(args.budget),
        Summarise(),
        RepeatStop(),
        Permissions(rules, (lambda name, arguments: True) if args.yes else confirm),
    ]
    return Agent(registry, context, middleware)


def main() -> None:
    args = parse_args(__doc__, "--yes", "--explain", "--budget", "--mode", "guards", "--eval")
    if args.eval:
        evaluate(args, build_agent)
    chat(args, build_agent)


if __name__ == "__main__":
    main()
