"""The refund agent, with code that stops it from acting on an order number that it made up."""

import re
from argparse import Namespace
from collections.abc import Callable

from anthropic.types import Message, TextBlock

import refund_agent
from promptsteps import Agent, CallContext, Middleware


class NoInventedOrders(Middleware):
    def on_reasoning(self, ctx: CallContext, proceed: Callable[[], Message]) -> Message:
        reply = proceed()
        given = re.findall(r"\d{4,}", ctx.question)  # An order's number has at least four digits.
        calls = [block for block in reply.content if block.type == "tool_use"]
        if all(str(call.input.get("order")) in given for call in calls):
            return reply
        question = TextBlock(type="text", text="What is the order's number?")
        return reply.model_copy(update={"content": [question], "stop_reason": "end_turn"})


def build_agent(args: Namespace) -> Agent:
    agent = refund_agent.build_agent(args)
    agent.middleware.append(NoInventedOrders())
    return agent


if __name__ == "__main__":
    refund_agent.main(build_agent)
