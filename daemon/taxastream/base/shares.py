"""Sharing out a count."""

from collections.abc import Sequence


def apportioned(total: int, weights: Sequence[int]) -> list[int]:
    """Whole shares in proportion to the weights, which add up to the total. The first takes what rounding leaves."""
    shares = [total * weight // max(sum(weights), 1) for weight in weights]
    shares[0] += total - sum(shares)
    return shares
