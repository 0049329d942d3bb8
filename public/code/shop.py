"""Prices for a tea shop, in cents.

>>> PRICES["oolong"]
620
"""

PRICES = {"sencha": 450, "oolong": 620, "assam": 380}


def total(order: list[str]) -> int:
    """Add up an order.

    >>> total(["sencha", "assam"])
    830
    """
    return sum(PRICES[tea] for tea in order)
