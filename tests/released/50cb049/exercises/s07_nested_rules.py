"""Any folder may have an AGENTS.md. List their texts from `root` down to `folder`, both included.
Skip a file that is missing or blank, and read none above `root` or off the way to `folder`.
Check: promptsteps check s07_nested_rules. Run: python exercises/s07_nested_rules.py "QUESTION"
"""

from pathlib import Path

from promptsteps import Agent, ContextBuilder, Request, ToolRegistry, kit


def collect_rules(root: Path, folder: Path) -> list[str]:
    # Both paths are absolute, and `folder` is `root` or lies within it.
    # `kit.read_if_present(path)` returns a file's text, or "" if it is missing or blank.
    way_up = [each for each in [folder, *folder.parents] if each.is_relative_to(root)]
    texts = [kit.read_if_present(each / "AGENTS.md") for each in reversed(way_up)]
    return [text for text in texts if text]


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    registry = ToolRegistry()
    context = ContextBuilder(args.workspace, registry)

    @context.builder(priority=10, required=True)
    def rules(request: Request) -> str:
        return "\n\n".join(collect_rules(context.workspace, context.workspace / "exercises"))

    kit.run(args, Agent(registry, context).ask, lambda: context.build(Request()).system)
