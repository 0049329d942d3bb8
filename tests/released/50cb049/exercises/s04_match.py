"""Most questions have no use for the refund policy, so it shouldn't go with every one.
Register a builder that adds `policy` only if the question holds "refund", in upper or lower case.
Check: promptsteps check s04_match. Run: python exercises/s04_match.py "QUESTION"
"""

from promptsteps import Agent, ContextBuilder, Request, ToolRegistry, kit


def add_policy(context: ContextBuilder, policy: str) -> None:
    @context.builder(priority=10)
    def identity(request: Request) -> str:
        return "You help in a tea shop. Answer briefly."

    def about_refunds(request: Request) -> bool:
        return "refund" in request.question.lower()

    @context.builder(priority=20, match=about_refunds)
    def refunds(request: Request) -> str:
        return policy



if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    registry = ToolRegistry()
    context = ContextBuilder(args.workspace, registry)
    add_policy(context, "A refund needs the receipt, and is given within 14 days.")
    prompt = context.build(Request(args.question or "")).system
    kit.run(args, Agent(registry, context).ask, prompt)
