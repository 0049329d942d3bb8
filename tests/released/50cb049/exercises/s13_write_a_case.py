"""Write a case for RULE that asks about the release branch, whatever name `branch` holds.
Any answer that names it must pass. One from a model that never saw the rule must fail.
Check: promptsteps check s13_write_a_case. Run: python exercises/s13_write_a_case.py
"""

from promptsteps import Agent, Case, ContextBuilder, ToolRegistry, kit, run_eval

RULE = "The release branch is called {branch}."


def make_case(branch: str) -> Case:
    # A Case takes a `question`, and lists of words that an answer holds `any_of` or `none_of`.
    # The question leaves the name out, or a model could pass by repeating it.
    question = "What is the release branch called?"
    return Case(question=question, any_of=[branch])


def try_with(system: str, case: Case) -> str:
    registry = ToolRegistry()
    context = ContextBuilder(args.workspace, registry)
    context.builder(priority=10)(lambda request: system)
    [result] = run_eval(Agent(registry, context), [case])
    return f"{'fails' if result.faults else 'passes'}: {result.answer}"


def compare(question: str) -> str:
    asked = case.model_copy(update={"question": question})
    return f"With the rule it {try_with(rule, asked)}\nWithout it, it {try_with('', asked)}"


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    rule, case = RULE.format(branch="kettle"), make_case("kettle")
    args.question = args.question or case.question
    kit.run(args, compare, rule)
