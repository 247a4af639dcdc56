"""Features as small whole numbers, which is all that growing a tree looks at."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dbmine.features.encoding import Encoded
from dbmine.models.shape import Training
from dbmine.models.trees.sampling import sample_of
from dbmine.runtime import Array
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.disk import is_on_disk
from dbmine.runtime.kernel import kernel

MAX_BINS = 65_535

_ROWS_FOR_THREADS = 20_000
_ROWS_FOR_BYTES = 200_000  # from here smaller codes save cache, which is worth compiling the kernels again
_BLOCK_ROWS = 512
_CELLS = 4096


@dataclass(frozen=True)
class Bins:
    """A category has a bin for each level, and a number one for each value or range of values.

    A feature's last bin, whose code is its entry in `counts`, is for missing values.
    """

    codes: Array  # a row for each feature, with a column for each training row that is in memory
    counts: Array
    is_category: Array
    centres: Array  # a typical value for each bin, feature after feature
    cuts: Array  # likewise, where each bin ends

    @cached_property
    def starts(self) -> Array:
        """Where each feature starts in `centres` and `cuts`."""
        return offsets_of(self.counts + 1)

    def codes_of(self, rows: Encoded) -> Array:
        codes = np.empty((len(self.counts), len(rows)), self.codes.dtype)
        for index, (start, count) in enumerate(zip(self.starts, self.counts, strict=False)):
            cuts = None if self.is_category[index] else self.cuts[start : start + count - 1]
            _fill(rows.column(index), cuts, count, codes[index])
        return codes

    def cuts_between(self, features: Array, below: Array, above: Array) -> Array:
        """A threshold between each pair of bins of a feature, or infinity if the upper one is for missing values."""
        low, high = self.starts[features] + below, self.starts[features] + above
        cuts = self.cuts[low]
        apart = np.flatnonzero(above > below + 1)
        low, high = low[apart], high[apart]
        cuts[apart] = np.clip(midpoints(self.centres[low], self.centres[high]), cuts[apart], self.cuts[high - 1])
        return np.where(above == self.counts[features], np.inf, cuts)


def bin_rows(training: Training, max_bins: int, *, null_is_level: bool = True, tails: bool = True) -> Bins:
    """A number with more than `max_bins` values gets ranges of about equal rows, and finer ones in its `tails`."""
    features, work = training.encoding.features, training.work
    on_disk = is_on_disk(training.target)
    held = 0 if on_disk else len(training)
    work.need(2 * held * len(features))
    most = max(max_bins, *(len(each.levels) for each in features))
    codes = np.empty((len(features), held), np.uint8 if most < 256 and len(training) > _ROWS_FOR_BYTES else np.uint16)
    sample = sample_of(training)

    def bin_feature(index: int) -> tuple[Array, Array]:
        feature = features[index]
        values = np.empty(0) if on_disk else training.rows.column(index)
        if feature.is_category:
            count = len(feature.levels) - (not null_is_level and None in feature.levels[-1:])
            _fill(values, None, count, codes[index])
            return np.arange(count + 1.0), np.full(count + 1, np.inf)
        sampled = feature.encode(training.rows.raw[feature.column].take(sample)) if on_disk else values[sample]
        centres, cuts = _ranges(np.sort(sampled), max_bins, tails)
        _fill(values, cuts, len(centres), codes[index])
        return np.append(centres, np.inf), np.append(cuts, [np.inf, np.inf])

    indexes = range(len(features))
    found = work.map(bin_feature, indexes) if len(training) >= _ROWS_FOR_THREADS else list(map(bin_feature, indexes))
    centres, cuts = zip(*found, strict=True)
    counts, is_category = np.array([len(each) - 1 for each in centres]), np.array([f.is_category for f in features])
    return Bins(codes, counts, is_category, np.concatenate(centres), np.concatenate(cuts))


def _fill(values: Array, cuts: Array | None, count: int, codes: Array) -> None:
    """A category has no `cuts`."""
    if cuts is None:
        codes[:] = np.fmin(values, count)
    else:
        _code(np.require(values, np.float64, ["C", "W"]), cuts, codes)


def midpoints(low: Array, high: Array) -> Array:
    """A short decimal about halfway from each `low` to below its `high`."""
    with np.errstate(all="ignore"):
        middle = low / 2 + high / 2
        scale = 10.0 ** np.clip(2 - np.floor(np.log10(high - low)), 0, 22)
        best = np.where(low > -np.inf, low, np.where(high < np.inf, np.nextafter(high, -np.inf), 0.0))
        for candidate in np.where(low > -np.inf, low, np.ceil(high) - 1), middle, np.round(middle * scale) / scale:
            best = np.where((low <= candidate) & (candidate < high) & np.isfinite(candidate), candidate, best)
    return np.asarray(np.maximum(best, np.finfo(float).min) + 0.0)


def _ranges(ordered: Array, max_bins: int, tails: bool) -> tuple[Array, Array]:
    """The middle value of each range, and the cuts between them."""
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    if len(ordered) == 0:
        return np.zeros(1), np.empty(0)
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if len(starts) >= max_bins:
        starts = starts[_chosen_starts(np.diff(starts, prepend=0, append=len(ordered)), max_bins, tails)]
    bounds = np.concatenate([[0], starts, [len(ordered)]])
    return ordered[(bounds[:-1] + bounds[1:] - 1) // 2], midpoints(ordered[starts - 1], ordered[starts])


def _chosen_starts(repeats: Array, max_bins: int, tails: bool) -> Array:
    """After which distinct values to cut. One that fills several ranges counts as filling one."""
    halvings = 0.5 ** np.arange(1, 6 if tails and max_bins > 64 else 1)
    even = max_bins - 2 * len(halvings)
    shares = np.concatenate([np.arange(1, even), halvings, even - halvings]) / even
    is_heavy = repeats * even > repeats.sum()
    filled = max(repeats[~is_heavy].sum() / max(even - is_heavy.sum(), 1), 1)
    ends = np.cumsum(np.where(is_heavy, filled, repeats))
    return np.unique(np.searchsorted((ends[:-2] + ends[1:-1]) / 2, shares * ends[-1]))


@kernel
def _code(values: Array, cuts: Array, codes: Array) -> None:
    """An even grid says about where a value lies among the cuts, and a few halvings finish the search.

    A block of rows is searched in step, so that their loads overlap.
    """
    count = len(cuts)
    low, scale = (cuts[0], _CELLS / (cuts[-1] - cuts[0])) if count else (0.0, 0.0)
    firsts, padded = np.zeros(_CELLS + 2, np.uint32), np.full(3 * count + 2, np.inf)
    for place in range(count):
        firsts[_cell(cuts[place], low, scale) + 1] += 1
        padded[place] = cuts[place]
    widest = 1
    for cell in range(1, len(firsts)):
        while 2 * widest <= firsts[cell]:
            widest *= 2
        firsts[cell] += firsts[cell - 1]
    places, one = np.empty(_BLOCK_ROWS, np.uint32), np.uint64(1)
    for start in range(0, len(values), _BLOCK_ROWS):
        block, out = values[start : start + _BLOCK_ROWS], codes[start : start + _BLOCK_ROWS]
        for row in range(len(block)):
            places[row] = _cell(block[row], low, scale)
        for row in range(len(block)):
            places[row] = firsts[places[row]]
        step = np.uint64(widest)
        while step:
            for row in range(len(block)):
                places[row] += step * np.uint64(block[row] > padded[places[row] + step - one])
            step >>= one
        for row in range(len(block)):
            out[row] = places[row] if block[row] == block[row] else count + 1


@kernel
def _cell(value: float, low: float, scale: float) -> Any:
    place = (value - low) * scale
    place = place if place > 0 else 0.0
    return np.int32(place if place < _CELLS else _CELLS)
