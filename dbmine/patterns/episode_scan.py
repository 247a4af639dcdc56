"""Extending an episode, and counting its windows as Mannila, Toivonen and Verkamo's WINEPI defines them.

An occurrence is a run of windows in which the earliest match of the episode is the same. Runs never overlap, so their
lengths add up to the episode's windows, and no single window is ever visited.
"""

from typing import Any, NamedTuple

import numpy as np

from dbmine.patterns.windows import BLOCK, Timeline
from dbmine.runtime import Array
from dbmine.runtime.kernel import kernel, prefetch, trailing_zeros

_LOOK_AHEAD = 8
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
    seen, is_first = np.int64(0), symbol < 0
    # Constant flags get each case a loop of its own, compiled without what it does not need.
    if is_first or data.in_parallel:
        if fill:
            _sweep(data.timeline, symbol, occurrences, tally, symbols, seen, out, True, True)
        else:
            seen = _sweep(data.timeline, symbol, occurrences, tally, symbols, seen, out, True, False)
    if data.in_series and not is_first:
        if fill:
            _sweep(data.timeline, symbol, occurrences, tally, symbols, seen, out, False, True)
        else:
            seen = _sweep(data.timeline, symbol, occurrences, tally, symbols, seen, out, False, False)
    return int(seen)


@kernel
def _sweep(
    timeline: Timeline,
    symbol: int,
    occurrences: Array,
    tally: Array,
    symbols: Array,
    seen: Any,
    out: Array,
    joins: bool,
    fill: bool,
) -> Any:
    """Tries the events that can join the last step, or else those that can follow it."""
    events, enters, leaves, next_time, _ = timeline
    own_symbols = tally[1:] if joins and symbol >= 0 else tally
    for at in range(len(occurrences)):
        if at + _LOOK_AHEAD < len(occurrences):  # each occurrence lies somewhere else in a long log
            soon = occurrences[at + _LOOK_AHEAD].end
            prefetch(next_time, soon)
            for ahead in range(-16 if joins else 0, 33, 64 // enters.itemsize):
                prefetch(events, soon + ahead)
                prefetch(enters, soon + ahead)
                if joins:
                    prefetch(leaves, soon + ahead)
        own = occurrences[at]
        low, high, newest, end = own.low, own.high, np.int64(own.newest), np.int64(own.end)
        opening: Any = max(newest, 0) if joins else np.int64(next_time[end])
        while joins and opening > own.opening and leaves[np.uint64(opening - 1)] > low:
            opening -= 1
        newest += symbol >> 1 << 32  # a step lists its events in rising order of type, then of row
        unread, rest = opening, np.uint64(0)
        while rest or enters[np.uint64(unread)] < high:
            if not joins:
                row, unread = np.uint64(unread), unread + 1
            elif rest:
                row, rest = np.uint64(unread - BLOCK + trailing_zeros(rest)), rest & (rest - np.uint64(1))
            else:  # a branch for each row would be hard to predict, so a block's usable rows become bits
                for place in range(BLOCK):
                    row = np.uint64(unread + place)
                    is_usable = (enters[row] < high) & ((np.int64(events[row]) << 32) + unread + place > newest)
                    rest |= np.uint64(is_usable) << np.uint64(place)
                unread += BLOCK
                continue
            event = np.int64(np.uint32(events[row]))
            entry = own_symbols[2 * event]
            mark, first, after = entry.mark, max(low, enters[row]), high
            if joins:
                first, after = max(first, mark), min(high, leaves[row])
            # A later step's event stays in all of the run's windows, so only the first of its type counts.
            is_new = first < after if joins else mark != high
            if not fill:
                if entry.cursor == 0:
                    entry.cursor, symbols[seen] = -1, 2 * event + (joins and symbol >= 0)
                    seen += 1
                entry.support += (after - first) & -np.int64(is_new)
                entry.occurrences += is_new
                entry.mark = after
            elif is_new & (entry.cursor > 0):
                written = out[np.uint64(entry.cursor - 1)]
                written.low, written.high, written.opening = first, after, opening
                written.newest, written.end = row, max(end, np.int64(row))
                entry.cursor += 1
                entry.mark = after
    return seen
