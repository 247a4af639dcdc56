"""What the discretizers share. Cuts are rising numbers, and a value equal to one belongs to the bin below it."""

import numpy as np

from dbmine.runtime import Array


def between(low: Array, high: Array) -> Array:
    """A cut halfway between each two values, or at the lower where no finite number lies between them."""
    with np.errstate(invalid="ignore"):
        middle = low / 2 + high / 2
    return np.where((low <= middle) & (middle < high), middle, low)


def bins_of(values: Array, cuts: Array) -> Array:
    """Each value's bin, from 0, and -1 for NaN."""
    if len(cuts) > 32:
        bins = np.searchsorted(cuts, values).astype(np.int32)
    else:  # a search mispredicts a branch at each step
        bins = np.zeros(len(values), np.int8)
        for cut in cuts:
            bins += values > cut
    bins[np.isnan(values)] = -1
    return bins
