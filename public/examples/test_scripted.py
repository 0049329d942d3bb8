"""Test a tool and its guard with scripted replies. No model runs, and no request leaves."""

import json
from pathlib import Path
from typing import Any

import httpx2
from anthropic import Anthropic

from promptsteps import Agent, ContextBuilder, Permissions, ToolRegistry


def results_of(agent: Agent, tool: str, **arguments: object) -> list[dict[str, Any]]:
    """Have a scripted model make one call, and return the results that it is sent."""
    call = {"type": "tool_use", "id": "call_1", "name": tool, "input": arguments}
    replies = [(call, "tool_use"), ({"type": "text", "text": "Done."}, "end_turn")]
    requests = []

    def reply(request: httpx2.Request) -> httpx2.Response:
        if request.url.path != "/v1/messages":  # Such as `Budget`, asking for the window.
            return httpx2.Response(404)
        requests.append(json.loads(request.content))
        block, why = replies.pop(0)
        return httpx2.Response(200, json={"content": [block], "stop_reason": why, "usage": {}})

    http = httpx2.Client(transport=httpx2.MockTransport(reply))
    client = Anthropic(api_key="none", base_url="http://127.0.0.1", http_client=http)
    agent.connect = lambda: (client, "scripted")
    agent.ask("Any question will do.")
    return list(requests[-1]["messages"][-1]["content"])


def test_only_a_small_refund_is_paid() -> None:
    paid = []

    def refund(cents: int) -> str:
        """Pay a customer back."""
        paid.append(cents)
        return "Paid."

    registry = ToolRegistry()
    registry.register(refund)
    guard = Permissions({}, lambda name, arguments: int(str(arguments["cents"])) <= 500)
    agent = Agent(registry, ContextBuilder(Path(), registry), [guard])

    assert results_of(agent, "refund", cents=450)[0]["content"] == "Paid."
    assert results_of(agent, "refund", cents=9000)[0]["is_error"]
    assert paid == [450]
