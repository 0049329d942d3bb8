"""An agent that looks up a shop's orders, and refunds them with your approval."""

import sqlite3
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from promptsteps import (
    Agent,
    ContextBuilder,
    Request,
    ToolRegistry,
    ask_first,
    chat,
    evaluate,
    parse_args,
)

PROMPT = Path(__file__).parent / "refunds/prompt.md"
REFUNDS = Path(__file__).parent / "refunds.db"  # One record, whichever folder you run this from.
ORDERS = {1042: ("sencha", 450), 1043: ("oolong", 620)}


def look_up_order(order: int) -> str:
    """Say which tea an order was for, and what it cost."""
    if order not in ORDERS:
        raise LookupError(f"There is no order {order}.")
    tea, cents = ORDERS[order]
    return f"Order {order} was {tea}, for {cents} cents."


def refund_order(order: int) -> str:
    """Refund an order in full."""
    found = look_up_order(order)
    # `closing` closes the database at the end, and `with db` commits the change before that.
    with closing(sqlite3.connect(REFUNDS)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS refunds (id INTEGER PRIMARY KEY)")
        # The order's number is the table's key, so a repeated call can't refund the order twice.
        is_new = db.execute("INSERT OR IGNORE INTO refunds VALUES (?)", [order]).rowcount
    return f"{found} It is now refunded." if is_new else f"{found} It was refunded earlier."


def build_agent(args: Namespace) -> Agent:
    registry = ToolRegistry()
    registry.register(look_up_order)
    registry.register(ask_first(refund_order, args.yes))
    context = ContextBuilder(args.workspace, registry)

    @context.builder(priority=10, source=PROMPT.name, required=True)
    def clerk(request: Request) -> str:
        return PROMPT.read_text("utf-8-sig").strip()

    return Agent(registry, context)


def main(build_agent: Callable[[Namespace], Agent]) -> None:
    args = parse_args(__doc__, "--yes", "--explain", "--conversation", "--eval")
    if args.eval:
        evaluate(args, build_agent, allow=["look_up_order"])
    chat(args, build_agent)


if __name__ == "__main__":
    main(build_agent)
