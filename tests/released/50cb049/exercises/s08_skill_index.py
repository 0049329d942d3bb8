"""Put each skill's name and description in the system prompt, and leave its body out.
Register a tool, `load_skill(name)`, that returns one skill's body when the model asks for it.
Check: promptsteps check s08_skill_index. Run: python exercises/s08_skill_index.py "QUESTION"
"""

from dataclasses import dataclass

from promptsteps import Agent, ContextBuilder, Request, ToolRegistry, kit


@dataclass
class Skill:
    description: str
    body: str


def offer_skills(context: ContextBuilder, registry: ToolRegistry, skills: dict[str, Skill]) -> None:
    @context.builder(priority=10)
    def index(request: Request) -> str:
        lines = [f"- {name}: {skill.description}" for name, skill in skills.items()]
        return "\n".join(["If a skill fits the task, call load_skill first.", *lines])

    def load_skill(name: str) -> str:
        """Get the instructions of a skill that the system prompt lists."""
        return skills[name].body

    registry.register(load_skill)


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    registry = ToolRegistry()
    context = ContextBuilder(args.workspace, registry)
    skills = {
        "brewing": Skill("How to brew oolong.", "Steep it for three minutes at 90 C."),
        "wrapping": Skill("How to wrap a gift.", "Use green paper and a jute ribbon."),
    }
    offer_skills(context, registry, skills)
    kit.run(args, Agent(registry, context).ask, lambda: context.build(Request()).system)
