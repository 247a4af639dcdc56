"""Running LightGBM's rounds on a machine that may be busy.

Its threads wait for each other at every split, so while one has no core a round can take a hundred times as long.
"""

from collections.abc import Iterator
from time import perf_counter, thread_time
from typing import Any

from dbmine.runtime import Work

_GRACE_SECONDS = 0.25


class Stalled(Exception):
    """The threads together got less than one core. A booster's threads are fixed, so start again with one."""


def rounds_of(boosters: list[Any], threads: int, most: int, work: Work) -> Iterator[int]:
    """Add a round to each booster, and say how many are done."""
    start, used = perf_counter(), thread_time()
    for done in range(most):
        work.progress(done, most, "rounds")
        if threads > 1 and perf_counter() - start > threads * (thread_time() - used) + _GRACE_SECONDS:
            raise Stalled
        for booster in boosters:
            booster.update()
        yield done + 1
