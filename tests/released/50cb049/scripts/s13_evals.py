"""A prompt bug raises no exception, so measure what each section is worth.

python agents/s13_evals.py --eval evals.toml
"""

from argparse import Namespace

from promptsteps import terminal
from promptsteps.agent.budget import Budget, Summarise
from promptsteps.agent.layers import ProjectContext, StageHint, UserContext, list_files
from promptsteps.agent.loop import Agent
from promptsteps.agent.subagents import PromptMode, delegate
from promptsteps.agent.wording import Templates
from promptsteps.production.guards import Permissions, RepeatStop, TextChecks, make_rules
from promptsteps.production.masking import Masking
from promptsteps.production.sandbox import SandboxedTools
from promptsteps.prompt.builders import ContextBuilder
from promptsteps.prompt.skills import add_skills
from promptsteps.prompt.standard import add_builders
from promptsteps.prompt.workspace import add_workspace_files
from promptsteps.terminal.approval import confirm
from promptsteps.terminal.chat import chat
from promptsteps.terminal.evaluate import evaluate
from promptsteps.tools import Tools
from promptsteps.tools.registry import ToolRegistry


def build_agent(args: Namespace) -> Agent:
    tools = SandboxedTools(args.workspace) if args.sandbox else Tools(args.workspace)
    registry = ToolRegistry()
    registry.register(tools.read_file)
    registry.register(tools.write_file)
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
        Permissions(rules, lambda name, arguments: args.yes or confirm(name, arguments)),
    ]
    return Agent(registry, context, middleware)


def main() -> None:
    args = terminal.parse_args(
        __doc__, "--yes", "--explain", "--budget", "--mode", "guards", "evals"
    )
    if args.eval:
        evaluate(args, build_agent)
    chat(args, build_agent)


if __name__ == "__main__":
    main()
