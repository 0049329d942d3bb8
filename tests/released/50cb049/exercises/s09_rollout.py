"""Return True for about `percent` in 100 users: the same ones in every run, with nothing stored.
Raising `percent` only adds users, and another `experiment` picks other users.
Check: promptsteps check s09_rollout. Run: python exercises/s09_rollout.py "QUESTION"
"""

import hashlib

from promptsteps import Agent, ContextBuilder, Request, ToolRegistry, kit

OLD = "You help in a tea shop. Answer briefly."
NEW = "You help in a tea shop. Answer briefly, then suggest a tea."


def gets_new_wording(experiment: str, user: str, percent: int) -> bool:
    digest = hashlib.sha256(f"{experiment}:{user}".encode()).digest()
    bucket = int.from_bytes(digest) % 100
    return bucket < percent


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    registry = ToolRegistry()
    context = ContextBuilder(args.workspace, registry)

    @context.builder(priority=10, required=True)
    def identity(request: Request) -> str:
        return NEW if gets_new_wording("suggest-a-tea", "mei", 50) else OLD

    kit.run(args, Agent(registry, context).ask, lambda: context.build(Request()).system)
