"""Counting the windows that hold one episode of any nesting.

Each event of the episode needs a row of its own. Once it is settled in which order events of the same type take their
rows, giving each the earliest row that it can have is best. So every such order is tried.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from dbmine.patterns.lists import gathered
from dbmine.patterns.windows import Timeline
from dbmine.runtime import Array, InputError, Work

MAX_ORDERS = 5_000
_PIECE = 1 << 16
_Plan = tuple[tuple[int, frozenset[int], int | None], ...]
"""Events in an order to match them: each with those just before it, and the previous one of its type."""


def count_windows(timeline: Timeline, types: Sequence[int], earlier: Sequence[frozenset[int]], work: Work) -> int:
    plans = list(islice(_plans(types, earlier, work), MAX_ORDERS + 1))
    if len(plans) > MAX_ORDERS:
        raise InputError(
            f"episode repeats events across parallel parts in more than {MAX_ORDERS:,} orders. Repeat fewer of them"
        )
    count = len(timeline.next_time)  # also the row that stands for no match
    by_type = gathered(timeline.events[:count], np.arange(count, dtype=np.int32), max(types) + 1)
    rows = {each: np.append(by_type.values[slice(*by_type.offsets[each : each + 2])], count) for each in set(types)}
    next_time, enters = np.append(timeline.next_time, count), timeline.enters
    leaves = timeline.leaves[:count] + timeline.lag
    since = np.append(0, leaves)

    def windows(first: int) -> int:
        """Of those whose first event is one of the next rows."""
        starts = np.arange(first, min(first + _PIECE, count))
        ends = np.full(len(starts), count)
        for plan in plans:
            work.check()
            matched: dict[int, Array] = {}
            for event, before, twin in plan:
                bounds = [starts, *(next_time[matched[other]] for other in before)]
                bounds += [] if twin is None else [np.minimum(matched[twin] + 1, count)]
                own = rows[types[event]]
                matched[event] = own[own.searchsorted(np.maximum.reduce(bounds))]
            ends = np.minimum(ends, np.maximum.reduce(list(matched.values())))
        return int(np.maximum(leaves[starts] - np.maximum(since[starts], enters[ends]), 0).sum())

    return sum(work.map(windows, range(0, count, _PIECE)))


def _plans(types: Sequence[int], earlier: Sequence[frozenset[int]], work: Work) -> Iterator[_Plan]:
    """One topological order for each way to order the events within every type."""
    events = range(len(types))
    nearest = [before.difference(*(earlier[other] for other in before)) for before in earlier]
    roles = [(types[event], earlier[event], {each for each in events if event in earlier[each]}) for event in events]
    # Events that can swap roles take their rows in the order in which they were written.
    waits = [earlier[event].union(other for other in range(event) if roles[other] == roles[event]) for event in events]

    def extend(plan: _Plan, deferred: frozenset[int]) -> Iterator[_Plan]:
        """A deferred event lets another of its type go first."""
        work.check()
        done = [step[0] for step in plan]
        if len(done) == len(types):
            yield plan
        for event in events:
            if event in done or event in deferred or not waits[event].issubset(done):
                continue
            alike = {other for other in events if types[other] == types[event]}
            twin = next((other for other in reversed(done) if other in alike), None)
            yield from extend((*plan, (event, nearest[event], twin)), deferred - alike)
            deferred |= {event}
            if all(other in deferred or other in done or waits[other] & deferred & alike for other in alike):
                return

    return extend((), frozenset())
