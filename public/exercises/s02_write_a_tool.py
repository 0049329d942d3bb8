"""Write the tool `price`. It returns, as text, the cost in cents of `cups` (default 1) of `tea`.
The model sees only its schema, so give it type hints, and a docstring that names the unit.
Check: promptsteps check s02_write_a_tool. Run: python exercises/s02_write_a_tool.py "QUESTION"
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from promptsteps import ToolRegistry, kit

if TYPE_CHECKING:  # The SDK is slow to import, so load it only to ask a model.
    from anthropic import Anthropic
    from anthropic.types import MessageParam

SYSTEM = "You work in a tea shop. Answer briefly."
PRICES = {"sencha": 450, "oolong": 620, "assam": 380}  # Cents for one cup.


# -- solved
def price(tea: str, cups: int = 1) -> str:
    """Give the total cost, in cents, of some cups of one tea: sencha, oolong or assam."""
    return f"{PRICES[tea] * cups} cents"


# -- given
# def price(tea, cups):
#     raise NotImplementedError  # Your code goes here, and in the line above.
#
#
# -- end
def agent_loop(query: str, registry: ToolRegistry) -> str:
    client: Anthropic
    client, model = kit.connect()
    messages: list[MessageParam] = [{"role": "user", "content": query}]
    for _ in range(kit.MAX_STEPS):
        response = client.messages.create(
            model=model, max_tokens=4000, system=SYSTEM, tools=registry.schemas(), messages=messages
        )
        if response.stop_reason != "tool_use":
            return kit.final_text(response)
        calls = [block for block in response.content if block.type == "tool_use"]
        messages.append({"role": "assistant", "content": kit.blocks(response)})
        messages.append({"role": "user", "content": [registry.run(call) for call in calls]})
    raise kit.StepLimitError(kit.MAX_STEPS)


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    registry = ToolRegistry()
    registry.register(price)
    kit.run(args, partial(agent_loop, registry=registry), SYSTEM)
