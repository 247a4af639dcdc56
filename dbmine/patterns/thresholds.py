"""Inclusive thresholds.

A ratio of counts passes when its one correctly rounded division does. Rounding keeps order and gives 7/25 the same
double as 0.28, so nothing that lies on a threshold is lost, as it is when the threshold is multiplied instead.
"""

import math
from fractions import Fraction


def least_count(share: float, total: int) -> int:
    """The least count, from 1 up, that is at least `share` of `total`."""
    count = math.ceil(Fraction(share) * total)
    while count > 1 and (count - 1) / total >= share:
        count -= 1
    return max(count, 1)
