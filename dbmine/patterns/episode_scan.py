"""Extending an episode, and counting its windows as Mannila, Toivonen and Verkamo's WINEPI defines them.

An occurrence is a run of windows in which the earliest match of the episode is the same. Runs never overlap, so their
lengths add up to the episode's windows, and no single window is ever visited.
"""

from typing import NamedTuple

import numpy as np

from dbmine.patterns.tally import CURSOR, MARK, OCCURRENCES, SUPPORT
from dbmine.patterns.windows import Timeline
from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel

_OCCURRENCE = np.dtype(
    [
        ("low", np.int64),  # the run's first window
        ("high", np.int64),  # the first window after it
        ("opening", np.int32),  # the first row that the last step may use
        ("newest", np.int32),  # the row of the event that was added last
        ("end", np.int32),  # the last row of the match
    ],
    align=True,
)


class Episodes(NamedTuple):
    timeline: Timeline
    in_series: bool
    in_parallel: bool


def everywhere(timeline: Timeline) -> Array:
    """The one occurrence of the empty episode."""
    return np.array([(0, timeline.window_count, 0, -1, -1)], _OCCURRENCE)


@kernel
def scan(data: Episodes, symbol: int, occurrences: Array, tally: Array, symbols: Array, out: Array, fill: bool) -> int:
    """Counts each extension and lists its symbol, or else writes the occurrences of those that have a cursor."""
    events, enters, leaves, next_time, _ = data.timeline
    seen = 0
    for at in range(len(occurrences)):
        own = occurrences[at]
        low, high, newest, end = own.low, own.high, own.newest, own.end
        for joins in range(0 if data.in_series or symbol < 0 else 1, 2 if data.in_parallel and symbol >= 0 else 1):
            opening = np.int64(newest if joins else next_time[end] if symbol >= 0 else 0)
            while joins and opening > own.opening and leaves[opening - 1] > low:
                opening -= 1
            least = symbol >> 1 if joins else -1  # a step lists its events in rising order
            for row in range(np.uint64(opening), np.uint64(len(events))):
                if enters[row] >= high:
                    break
                extension = np.uint64(2 * events[row] + joins)
                mark = tally[extension, MARK]
                first, after = max(low, enters[row], mark), min(high, leaves[row])
                is_new = (first < after) & (events[row] >= least + (np.int64(row) <= newest))
                if not fill:
                    symbols[np.uint64(seen)] = extension
                    seen += is_new & (mark == 0)
                    tally[extension, SUPPORT] += (after - first) * is_new
                    tally[extension, OCCURRENCES] += is_new
                    tally[extension, MARK] = max(mark, after * is_new)
                elif is_new & (tally[extension, CURSOR] > 0):
                    written = out[np.uint64(tally[extension, CURSOR] - 1)]
                    written.low, written.high, written.opening = first, after, opening
                    written.newest, written.end = row, max(end, np.int64(row))
                    tally[extension, CURSOR] += 1
                    tally[extension, MARK] = after
    return seen
