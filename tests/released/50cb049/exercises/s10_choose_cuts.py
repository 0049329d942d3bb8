"""Drop whole sections, the lowest `keep` first, and stop once their `size` is at most `budget`.
Never drop an ESSENTIAL one, even if it doesn't fit. Return what is left in its first order.
Check: promptsteps check s10_choose_cuts. Run: python exercises/s10_choose_cuts.py "QUESTION"
"""

from promptsteps import Agent, ContextBuilder, Contribution, Request, Section, ToolRegistry, kit

ESSENTIAL = 100
SECTIONS = [
    Section("identity", "You help in a tea shop. Answer briefly.", keep=ESSENTIAL),
    Section("history", "The shop was founded in 1987 by two sisters.", keep=10),
    Section("hours", "The shop opens at 9:30, and is closed on Mondays.", keep=80),
]


def size(sections: list[Section]) -> int:
    """Count words, which stand in for tokens here."""
    return sum(len(section.text.split()) for section in sections)


def fit(sections: list[Section], budget: int) -> list[Section]:
    kept = list(sections)
    for section in sorted(sections, key=lambda section: section.keep):
        if size(kept) > budget and section.keep < ESSENTIAL:
            kept.remove(section)
    return kept


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    registry = ToolRegistry()
    context = ContextBuilder(args.workspace, registry)

    @context.builder(priority=10, required=True)
    def shop(request: Request) -> Contribution:
        return Contribution(append_system=fit(SECTIONS, budget=20))

    kit.run(args, Agent(registry, context).ask, lambda: context.build(Request()).system)
