"""Extending a sequential pattern, as in Pei and Han's PrefixSpan.

An occurrence is the row of the pattern's last item, with the latest start that leads there. All of them are kept, not
just a sequence's first, since a later one may meet a gap or span limit, or share its step with another item.
"""

from typing import NamedTuple

import numpy as np

from dbmine.patterns.lists import distinct
from dbmine.runtime import Array
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel, prefetch

_LOOK_AHEAD = 6
_OCCURRENCE = np.dtype([("row", np.int32), ("start", np.int32)])


class Sequences(NamedTuple):
    """Rows in order of sequence, time and item."""

    items: Array
    times: Array
    sequences: Array
    next_step: Array  # the first row after each row's step
    next_sequence: Array  # the first row after each sequence
    max_gap: int
    max_span: int


def arrange(sequences: Array, times: Array, moments: Array, items: Array, max_gap: int, max_span: int) -> Sequences:
    """`times` and `moments` are a Clock's ticks and moments."""
    are_ranks = moments.dtype.kind == "i" and moments.max(initial=0) < 1 << 32
    ranks = moments if are_ranks else np.unique(moments, return_inverse=True)[1]
    moments = sequences.astype(np.int64) << 32 | ranks
    order = moments.argsort()
    moments = moments[order]
    is_first = np.ones(len(order), bool)
    is_first[1:] = moments[1:] != moments[:-1]
    rows = distinct((is_first.cumsum() - 1) << 32 | items[order])
    steps = rows >> 32
    sources = order[is_first][steps]
    sequences = sequences[sources]
    next_step, next_sequence = np.bincount(steps).cumsum()[steps], offsets_of(np.bincount(sequences))[1:]
    return Sequences(rows.astype(np.int32), times[sources], sequences, next_step, next_sequence, max_gap, max_span)


def everywhere() -> Array:
    """The one occurrence of the empty pattern."""
    return np.zeros(1, _OCCURRENCE)


@kernel
def scan(data: Sequences, symbol: int, occurrences: Array, tally: Array, symbols: Array, out: Array, fill: bool) -> int:
    """Counts each extension and lists its symbol, or else writes the occurrences of those that have a cursor."""
    items, times, sequences, next_step, next_sequence, max_gap, max_span = data
    seen = 0
    for at in range(len(occurrences)):
        if at + 2 * _LOOK_AHEAD < len(occurrences):
            soon = occurrences[at + 2 * _LOOK_AHEAD].row
            prefetch(items, soon)
            prefetch(times, soon)
            prefetch(sequences, soon)
            prefetch(next_step, soon)
            prefetch(next_sequence, sequences[occurrences[at + _LOOK_AHEAD].row])
        row, start = occurrences[at].row, occurrences[at].start
        if symbol < 0:
            first, later, end, deadline = 0, 0, len(items), 1 << 62
        else:
            first, later, end = row + 1, next_step[row], next_sequence[sequences[row]]
            if at + 1 < len(occurrences):  # what lies beyond the next occurrence is at least as well reached from it
                end = min(end, next_step[occurrences[at + 1].row])
            deadline = min(times[row] + max_gap, times[start] + max_span)
        for other in range(np.uint64(first), np.uint64(end)):
            if times[other] > deadline:
                break
            extension = np.uint64(2 * items[other] + (other < later))
            if not fill:
                mark = sequences[other] + 1
                if tally[extension].cursor == 0:
                    tally[extension].cursor, symbols[seen] = -1, extension
                    seen += 1
                tally[extension].support += tally[extension].mark != mark
                tally[extension].occurrences += 1
                tally[extension].mark = mark
            elif tally[extension].cursor > 0:
                written = out[np.uint64(tally[extension].cursor - 1)]
                written.row, written.start = other, other if symbol < 0 else start
                tally[extension].cursor += 1
    return seen
