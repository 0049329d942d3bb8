"""An agent that looks up a shop's orders, and refunds them with your approval."""

import sqlite3
from argparse import Namespace
from contextlib import closing

from promptsteps import Agent, ContextBuilder, Request, ToolRegistry, ask_first, chat, parse_args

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
    with closing(sqlite3.connect("refunds.db")) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS refunds (id INTEGER PRIMARY KEY)")
        # The order's number is the table's key, so a repeated call can't refund the order twice.
        is_new = db.execute("INSERT OR IGNORE INTO refunds VALUES (?)", [order]).rowcount
    return f"{found} It is now refunded." if is_new else f"{found} It was refunded earlier."


def build_agent(args: Namespace) -> Agent:
    registry = ToolRegistry()
    registry.register(look_up_order)
    registry.register(ask_first(refund_order, args.yes))

    # A new ContextBuilder is empty, so the two functions below make the whole system prompt.
    # The one with the lower priority comes first.
    context = ContextBuilder(args.workspace, registry)

    @context.builder(priority=10)
    def identity(request: Request) -> str:
        return "You are the refunds clerk of a tea shop. Answer briefly."

    @context.builder(priority=20)
    def refund_policy(request: Request) -> str:
        return "## Refunds\n\n- A refund reaches the customer's card in 3 working days."

    return Agent(registry, context)


if __name__ == "__main__":
    chat(parse_args(__doc__, "--yes", "--explain", "--conversation"), build_agent)
