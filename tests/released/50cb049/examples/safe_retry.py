"""A tool that writes once, however often the model calls it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from promptsteps import Agent, ContextBuilder, ToolRegistry


def record_refund(order: int, cents: int) -> str:
    """Record the refund for an order. An order has one refund at most, so it is safe to retry."""
    if cents <= 0:
        raise ValueError("A refund must be at least one cent.")
    with closing(sqlite3.connect("refunds.db")) as db, db:  # The second `db` commits.
        db.execute("CREATE TABLE IF NOT EXISTS refunds (id INTEGER PRIMARY KEY, cents INTEGER)")
        # One statement checks and writes, so two calls at once can't both get through.
        db.execute("INSERT OR IGNORE INTO refunds VALUES (?, ?)", (order, cents))
        [recorded] = db.execute("SELECT cents FROM refunds WHERE id = ?", (order,)).fetchone()
    if recorded != cents:
        raise ValueError(f"Order {order} already has a refund of {recorded} cents.")
    return f"Order {order} has a refund of {cents} cents."


if __name__ == "__main__":
    registry = ToolRegistry()
    registry.register(record_refund)
    agent = Agent(registry, ContextBuilder(Path(), registry))
    print(agent.ask("Record a refund of 450 cents for order 1042."))
