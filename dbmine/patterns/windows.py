"""Events in order of time, each with the range of sliding windows that hold it."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dbmine.patterns.clock import Clock
from dbmine.runtime import Array, InputError

BLOCK = 32


class Timeline(NamedTuple):
    """`events` and `enters` go on for a block past the last row, with events that are in no window."""

    events: Array
    enters: Array  # the first window that holds each event
    leaves: Array  # with `lag` added, the first window after those
    lag: int
    next_time: Array  # the first row with a later time
    window_count: int


def timeline(clock: Clock, events: Array, kept: Array | slice, width: Fraction, step: Fraction) -> Timeline:
    """The `kept` rows, in windows over all rows. Window 0 starts at step - width."""
    span, scale, stride = clock.span, step.denominator, step.numerator
    reach = math.floor(width * scale)
    if max(span * scale + reach, scale, stride) >= 1 << 62:
        raise InputError("width and step give too many windows to count. Lower width, or choose a rounder, larger step")
    order = clock.moments[kept].argsort()
    times = clock.ticks[kept][order] * scale
    moments = times if clock.moments is clock.ticks else clock.moments[kept][order]
    bounds = np.flatnonzero(np.concatenate([[True], moments[1:] != moments[:-1], [len(times) > 0]]))
    next_time = bounds[1:].astype(np.int32).repeat(bounds[1:] - bounds[:-1])
    count = (span * scale + reach) // stride
    numbers = np.int32 if max(count, span * scale // stride) < 1 << 31 else np.int64  # scans wait on memory
    enters = np.full(len(times) + BLOCK + 1, count, numbers)
    enters[: len(times)] = times // stride
    lag, rest = divmod(reach, stride)
    leaves = ((times + rest) // stride).astype(numbers) if rest else enters  # one array less to read
    return Timeline(np.append(events[kept][order], np.zeros(BLOCK, np.int32)), enters, leaves, lag, next_time, count)
