"""No two conversations get the same system prompt here, so none reads it from the cache.
Make it the same for all, with `rules` in it. The model must still get the time and the prices.
Check: promptsteps check s05_keep_cache. Run: python exercises/s05_keep_cache.py "QUESTION"
"""

from collections.abc import Callable
from time import ctime

from promptsteps import Agent, ContextBuilder, Request, ToolRegistry, kit


def add_shop(
    context: ContextBuilder, rules: str, now: Callable[[], str], look_up: Callable[[str], str]
) -> None:
    @context.builder(priority=10)
    def shop(request: Request) -> str:
        return rules

    @context.builder(priority=15, stable=False)
    def clock(request: Request) -> str:
        return f"It is now {now()}."

    @context.builder(priority=20, stable=False)
    def prices(request: Request) -> str:
        return look_up(request.question)



def find_prices(question: str) -> str:
    cents = {"assam": 380, "oolong": 620}
    return "\n".join(f"{tea}: {cents[tea]} cents" for tea in cents if tea in question.lower())


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    registry = ToolRegistry()
    context = ContextBuilder(args.workspace, registry)
    add_shop(context, "You help in a tea shop. Answer briefly.", ctime, find_prices)
    prompt = context.build(Request(args.question or "")).system
    kit.run(args, Agent(registry, context).ask, prompt)
