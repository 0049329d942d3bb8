"""Hand `task` to a sub-agent and return its answer. Each task gets a fresh conversation.
The sub-agent's whole system prompt is SHORT, and its only tool is `tools.read_file`.
Check: promptsteps check s11_sub_agent. Run: python exercises/s11_sub_agent.py "QUESTION"
"""

from promptsteps import Agent, ContextBuilder, Request, ToolRegistry, Tools, add_builders, kit

SHORT = "Do the one task that you are given. Report the result in a sentence."


def run_sub_agent(task: str, tools: Tools) -> str:
    registry = ToolRegistry()
    registry.register(tools.read_file)
    context = ContextBuilder(tools.workspace, registry)

    @context.builder(priority=10)
    def identity(request: Request) -> str:
        return SHORT

    return Agent(registry, context).ask(task)


def build_parent(tools: Tools) -> Agent:
    def delegate(task: str) -> str:
        """Hand a task to a sub-agent that can read files. It sees nothing of this conversation."""
        return run_sub_agent(task, tools)

    registry = ToolRegistry()
    registry.register(delegate)
    context = ContextBuilder(tools.workspace, registry)
    add_builders(context)
    return Agent(registry, context)


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    parent = build_parent(Tools(args.workspace))
    kit.run(args, parent.ask, lambda: parent.context.build(Request()).system)
