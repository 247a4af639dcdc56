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
_STRETCH = 256  # the rows of this many occurrences stay in the cache for a second sweep
_NONE = 1 << 30


class Episodes(NamedTuple):
    timeline: Timeline
    in_series: bool
    in_parallel: bool
    min_count: int


def everywhere(timeline: Timeline) -> Array:
    """The one occurrence of the empty episode."""
    fields = [
        ("low", timeline.enters.dtype),  # the run's first window
        ("high", timeline.enters.dtype),  # the first window after it
        ("opening", np.int32),  # the first row that the last step may use
        ("newest", np.int32),  # the row of the event that was added last
        ("end", np.int32),  # the last row of the match
        ("may_go_on", np.bool_),  # whether the parent has a frequent next step, as any next step here needs
    ]
    return np.array([(0, timeline.window_count, 0, -1, -1, False)], np.dtype(fields, align=True))


@kernel
def scan(data: Episodes, symbol: int, occurrences: Array, tally: Array, symbols: Array, out: Array, fill: bool) -> int:
    """Counts each extension and lists its symbol, or else writes the occurrences of those that have a cursor.

    Counting gives up on events that the windows left cannot make frequent. A -1 ends the list of symbols.
    """
    seen: Any = np.int64(0)
    is_first, windows_left = symbol < 0, 0
    if fill:
        while symbols[seen] >= 0:
            seen += 1
    else:
        for at in range(len(occurrences)):
            windows_left += occurrences[at].high - occurrences[at].low
    joining: Any = np.int64(0 if is_first or data.in_parallel else _NONE)
    following: Any = np.int64(0 if data.in_series and occurrences[0].may_go_on else _NONE)
    start: Any = np.int64(0)
    goes_on = np.bool_(False)
    while start < len(occurrences):
        if windows_left < data.min_count:
            following, joining = _lowest_hopeful(tally, symbols[:seen], data.min_count - windows_left)
            goes_on = following < _NONE
            if is_first:
                following, joining = _NONE, following
            if following == _NONE and joining == _NONE:
                break
        stop = min(start + max(_STRETCH, seen), len(occurrences))
        given = data.timeline, symbol, occurrences, start, stop, tally, symbols, out, joining, goes_on
        # Constant flags get each case a loop of its own, compiled without what it does not need.
        if fill:
            if joining < _NONE:
                _sweep(given, seen, True, True)
            if following < _NONE:
                _sweep(given, seen, False, True)
        else:
            if joining < _NONE:
                seen = _sweep(given, seen, True, False)
            if following < _NONE:
                seen = _sweep(given, seen, False, False)
            for at in range(start, stop):
                windows_left -= occurrences[at].high - occurrences[at].low
        start = stop
    symbols[seen] = -1
    return int(seen)


@kernel
def _lowest_hopeful(tally: Array, symbols: Array, least: int) -> tuple[Any, Any]:
    """The lowest events that have `least` windows so far: as a new step, and joining the last one."""
    following = joining = _NONE
    for symbol in symbols:
        event = symbol >> 1 if tally[symbol].support >= least else _NONE
        following, joining = (following, min(joining, event)) if symbol & 1 else (min(following, event), joining)
    return following, joining


@kernel
def _sweep(given: tuple[Any, ...], seen: Any, joins: bool, fill: bool) -> Any:
    """Tries the events from `lowest` up that can join the last step, or else all that can follow it."""
    timeline, symbol, occurrences, start, stop, tally, symbols, out, lowest, goes_on = given
    events, enters, leaves, lag, next_time, _ = timeline
    own_symbols = tally[1:] if joins and symbol >= 0 else tally
    for at in range(start, stop):
        if at + _LOOK_AHEAD < len(occurrences):  # each occurrence lies somewhere else in a long log
            soon = occurrences[at + _LOOK_AHEAD].end
            prefetch(next_time, soon)
            for ahead in range(-16 if joins else 0, 33, 64 // enters.itemsize):
                prefetch(events, soon + ahead)
                prefetch(enters, soon + ahead)
                if joins:
                    prefetch(leaves, soon + ahead)
        own = occurrences[at]
        low, high, newest, end = np.int64(own.low), np.int64(own.high), np.int64(own.newest), np.int64(own.end)
        opening: Any = max(newest, 0) if joins else np.int64(next_time[end])
        if joins and opening - own.opening < BLOCK:  # trying a few rows that have left is quicker than finding them
            opening = np.int64(own.opening)
        while joins and opening > own.opening and leaves[np.uint64(opening - 1)] + lag > low:
            opening -= 1
        newest += symbol >> 1 << 32  # a step lists its events in rising order of type, then of row
        newest = max(newest, (lowest << 32) - 1)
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
                first, after = max(first, mark), min(high, leaves[row] + lag)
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
                written.newest, written.end, written.may_go_on = row, max(end, np.int64(row)), goes_on
                entry.cursor += 1
                entry.mark = after
    return seen
