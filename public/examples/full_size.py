"""The course's coding agent, with a full-size prompt. Each of its parts is a file in full_size/."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from promptsteps import (
    Agent,
    CallContext,
    ContextBuilder,
    Contribution,
    Middleware,
    Request,
    Section,
    ToolRegistry,
    Tools,
    add_builders,
    ask_first,
    chat,
    evaluate,
    parse_args,
)

PARTS = Path(__file__).parent / "full_size"


class MarkRules(Middleware):
    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        return [
            replace(each, text=f"<project_rules>\n{each.text}\n</project_rules>")
            if each.name == "workspace_memory"
            else each
            for each in sections
        ]


def build_agent(args: Namespace) -> Agent:
    tools = Tools(args.workspace)

    def read_file(path: str, offset: int = 0) -> str:
        """Read a text file in the workspace, or list a folder if `path` names one.

        This needs no approval, so use it instead of `cat` or `ls`.
        """
        return tools.read_file(path, offset)

    registry = ToolRegistry()
    registry.register(read_file)
    registry.register(ask_first(tools.write_file, args.yes))
    registry.register(ask_first(tools.edit_file, args.yes))
    registry.register(ask_first(tools.shell, args.yes))
    context = ContextBuilder(args.workspace, registry)
    add_builders(context)
    context.remove("identity")

    @context.builder(priority=10, required=True)
    def full_size(request: Request) -> Contribution:
        files = sorted(PARTS.glob("*.md"))
        parts = [Section(f.stem, f.read_text("utf-8-sig").strip(), f.name) for f in files]
        return Contribution(append_system=parts)

    return Agent(registry, context, [MarkRules()])


if __name__ == "__main__":
    args = parse_args(__doc__, "--yes", "--explain", "--eval")
    if args.eval:
        evaluate(args, build_agent)
    chat(args, build_agent)
