import unittest

from shop import total


class TestTotal(unittest.TestCase):
    def test_an_empty_order_is_free(self) -> None:
        self.assertEqual(total([]), 0)

    def test_a_tea_can_be_ordered_twice(self) -> None:
        self.assertEqual(total(["oolong", "oolong"]), 1240)
