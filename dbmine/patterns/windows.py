"""Events in order of time, each with the range of sliding windows that hold it."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dbmine.runtime import Array, InputError

BLOCK = 32


class Timeline(NamedTuple):
    """`events` and `enters` go on for a block past the last row, with events that are in no window."""

    events: Array
    enters: Array  # the first window that holds each event
    leaves: Array  # the first window after those
    next_time: Array  # the first row with a later time
    window_count: int


def timeline(times: Array, events: Array, span: int, width: Fraction, step: Fraction) -> Timeline:
    """Times run from 0 to `span`, though the rows may be a selection. Window 0 starts at step - width."""
    scale, stride = step.denominator, step.numerator
    reach = math.floor(width * scale)
    if max(span * scale + reach, scale, stride) >= 1 << 62:
        raise InputError("width and step give too many windows to count. Lower width, or choose a rounder, larger step")
    order = times.argsort()
    times = times[order] * scale
    bounds = np.flatnonzero(np.concatenate([[True], times[1:] != times[:-1], [len(times) > 0]]))
    next_time = bounds[1:].astype(np.int32).repeat(bounds[1:] - bounds[:-1])
    count = (span * scale + reach) // stride
    numbers = np.int32 if max(count, span * scale // stride) < 1 << 31 else np.int64  # scans wait on memory
    enters, leaves = np.full(len(times) + BLOCK + 1, count, numbers), ((times + reach) // stride).astype(numbers)
    enters[: len(times)] = times // stride
    return Timeline(np.append(events[order], np.zeros(BLOCK, np.int32)), enters, leaves, next_time, count)
