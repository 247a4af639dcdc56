"""Attribute-value-class sets (Gehrke, Ramakrishnan and Ganti's RainForest), and searching them for splits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from dbmine.models.trees.bins import Bins
from dbmine.models.trees.level import Level, runs_of
from dbmine.models.trees.piles import Pile
from dbmine.runtime import Array, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel, trailing_zeros

_FEW_LEVELS = 12  # a category with more can fit noise well enough to crowd out better features
_BATCH_COST = 400_000


class Sets(NamedTuple):
    """For several pairs of a node and a feature, an entry for each bin that has rows, with the stats of those rows."""

    offsets: Array  # of each pair's entries
    bins: Array  # rising, so that an entry for missing values comes last
    stats: Array
    features: Array
    is_category: Array
    has_missing: Array
    noise: Array  # the node's `_noise` for a category of many levels, and otherwise 0


class Verdicts(NamedTuple):
    """The best split of each set. A number's routes rise with its bins."""

    scores: Array  # higher is better, and -inf where there is no split
    asides: Array  # a second figure, for methods that choose a feature by two
    branches: Array
    routes: Array  # for each entry, its branch

    @classmethod
    def blank(cls, sets: Sets) -> "Verdicts":
        count = len(sets.features)
        return cls(np.full(count, -np.inf), np.zeros(count), np.full(count, 2), np.zeros(len(sets.bins), np.uint16))


Judge: TypeAlias = Callable[[Sets], Verdicts]


@dataclass(frozen=True)
class Search:
    """Verdicts on pairs of a level's nodes and features."""

    pairs: Array  # a row for each node and a column for each feature: the pair's place in `verdicts`, or -1
    verdicts: Verdicts
    offsets: Array
    bins: Array

    @property
    def scores(self) -> Array:
        return np.append(self.verdicts.scores, -np.inf)[self.pairs]

    @property
    def asides(self) -> Array:
        return np.append(self.verdicts.asides, 0.0)[self.pairs]

    def joined(self, other: "Search") -> "Search":
        return Search(
            np.where(other.pairs >= 0, other.pairs + len(self.verdicts.scores), self.pairs),
            Verdicts(*map(np.concatenate, zip(self.verdicts, other.verdicts, strict=True))),
            np.concatenate([self.offsets, other.offsets[1:] + self.offsets[-1]]),
            np.concatenate([self.bins, other.bins]),
        )


def search(bins: Bins, level: Level | Pile, judge: Judge, work: Work, wanted: Array | None = None) -> Search:
    """Judge each pair, or those that are `wanted`. Feature by feature, so that its codes stay in the cache."""
    shape = len(bins.counts), level.node_count
    features, nodes = np.divmod(
        np.arange(shape[0] * shape[1]) if wanted is None else np.flatnonzero(wanted.T), shape[1]
    )
    is_wide = (bins.is_category & (bins.counts > _FEW_LEVELS))[features]
    if isinstance(level, Pile):
        found = _judged_on_disk(bins, level, judge, features, is_wide)
    else:
        found = _judged(bins, level, judge, work, nodes, features, is_wide)
    *verdicts, counts, codes = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
    pairs = np.full(shape[::-1], -1)
    pairs[nodes, features] = np.arange(len(nodes))
    return Search(pairs, Verdicts(*verdicts), offsets_of(counts), codes)


def _judged(
    bins: Bins, level: Level, judge: Judge, work: Work, nodes: Array, features: Array, is_wide: Array
) -> list[tuple[Array, ...]]:
    sizes = (level.offsets[1:] - level.offsets[:-1])[nodes]
    entries = np.minimum(sizes, bins.counts[features] + 1)
    costs = np.cumsum(sizes + entries * level.width)
    bounds = [0, len(nodes)]
    if costs[-1] > _BATCH_COST:
        work.need(8 * int(entries.sum()) + 100 * len(nodes))
        bounds = np.unique([*costs.searchsorted(range(0, costs[-1], _BATCH_COST), "right"), len(nodes)]).tolist()
    noise = _noise(level)[nodes] * is_wide[:, None] if is_wide.any() else np.zeros((len(nodes), 2))

    def judge_batch(batch: slice) -> tuple[Array, ...]:
        sets = _sets(bins, level, nodes[batch], features[batch], int(entries[batch].sum()), noise[batch])
        return _verdicts_on(sets, judge)

    return work.map(judge_batch, [slice(*each) for each in pairwise(bounds)])


def _judged_on_disk(bins: Bins, pile: Pile, judge: Judge, features: Array, is_wide: Array) -> list[tuple[Array, ...]]:
    """One pass over a lone node, or more if all its histograms would not fit beside each thread's."""
    work, sizes = pile.work, 8 * pile.width * (bins.counts[features] + 1) * (2 * pile.work.threads + 2)
    work.need(int(sizes.max()), "lower params.max_bins")
    batches = runs_of(sizes, work.spill_bytes)
    return [_verdicts_on(_summed_sets(bins, pile, features[batch], is_wide[batch]), judge) for batch in batches]


def _verdicts_on(sets: Sets, judge: Judge) -> tuple[Array, ...]:
    return *judge(sets), sets.offsets[1:] - sets.offsets[:-1], sets.bins


def _summed_sets(bins: Bins, pile: Pile, features: Array, is_wide: Array) -> Sets:
    starts, noise = offsets_of(bins.counts[features] + 1), np.zeros((len(features), 2))

    def count(codes: Array, level: Level) -> tuple[Sets, Array]:
        own = np.zeros((3, pile.width))
        if is_wide.any():
            _add_moments(level, 0, own)
        return _sets(replace(bins, codes=codes), level, np.zeros_like(features), features, starts[-1], noise), own

    stats, moments = np.zeros((starts[-1], pile.width)), np.zeros((3, pile.width))
    for sets, own in pile.each(count):
        stats[starts[:-1].repeat(np.diff(sets.offsets)) + sets.bins] += sets.stats
        moments += own
    if is_wide.any():
        noise[is_wide] = _noise_of(moments)
    filled = np.flatnonzero(stats[:, 0])
    offsets, has_missing = filled.searchsorted(starts), stats[starts[1:] - 1, 0] > 0
    codes = (filled - starts[:-1].repeat(np.diff(offsets))).astype(np.uint16)
    return Sets(offsets, codes, stats[filled], features, bins.is_category[features], has_missing, noise)


def _sets(bins: Bins, level: Level, nodes: Array, features: Array, most: int, noise: Array) -> Sets:
    offsets, has_missing = np.zeros(len(nodes) + 1, np.int64), np.zeros(len(nodes), bool)
    codes, stats = np.empty(most + 1, np.uint16), np.empty((most + 1, level.width))
    _count(bins.codes, bins.counts, level, nodes, features, offsets, codes, stats, has_missing)
    return Sets(
        offsets,
        codes[: offsets[-1]],
        stats[: offsets[-1]],
        features,
        bins.is_category[features],
        has_missing,
        noise,
    )


@kernel
def _count(
    codes: Array,
    counts: Array,
    level: Level,
    nodes: Array,
    features: Array,
    offsets: Array,
    bins: Array,
    stats: Array,
    has_missing: Array,
) -> None:
    """Sum each pair's rows into a histogram, then move its filled bins out. A small node marks those that it fills."""
    starts, rows, labels, values, weights, width = level
    most = 0
    for feature in features:
        most = max(most, counts[feature] + 1)
    histogram, marks = np.zeros((most, width)), np.zeros(most // 64 + 1, np.uint64)
    one, entry = np.uint64(1), 0
    for pair in range(len(nodes)):
        feature, size = np.uint64(features[pair]), counts[features[pair]] + 1
        start, end = np.uint64(starts[nodes[pair]]), np.uint64(starts[nodes[pair] + 1])
        if len(labels) == 0:
            for at in range(start, end):
                code, weight = codes[feature, rows[at]], weights[at] if len(weights) else 1.0
                histogram[code, 0] += weight
                histogram[code, 1] += weight * values[at]
        elif len(weights):
            for at in range(start, end):
                histogram[codes[feature, rows[at]], labels[at] + one] += weights[at]
        else:
            for at in range(start, end):
                histogram[codes[feature, rows[at]], labels[at] + one] += 1.0
        low, high = 0, (size - 1) >> 6
        if np.int64(end - start) < size:
            low, high = high, low
            for at in range(start, end):
                code = codes[feature, rows[at]]
                marks[code >> 6] |= one << np.uint64(code & 63)
                low, high = min(low, code >> 6), max(high, code >> 6)
        else:
            for word in range(high + 1):
                marks[word] = ~np.uint64(0) >> np.uint64(max(64 * word + 64 - size, 0))
        for word in range(low, high + 1):
            bits, marks[word] = marks[word], 0
            while bits:
                code, place = np.uint64(64 * word + trailing_zeros(bits)), np.uint64(entry)
                bits &= bits - one
                total = 0.0
                for column in range(np.uint64(width)):
                    total += histogram[code, column]
                    stats[place, column], histogram[code, column] = histogram[code, column], 0.0
                if len(labels):
                    stats[place, 0] = total
                bins[place] = code
                entry += stats[place, 0] > 0
        offsets[pair + 1] = entry
        has_missing[pair] = entry > offsets[pair] and bins[entry - 1] == size - 1


@kernel
def _noise(level: Level) -> Array:
    noise, sums = np.zeros((len(level.offsets) - 1, 2)), np.empty((3, level.width))
    for node in range(len(noise)):
        sums[:] = 0.0
        _add_moments(level, node, sums)
        noise[node, 0], noise[node, 1] = _noise_of(sums)
    return noise


@kernel
def _add_moments(level: Level, node: int, sums: Array) -> None:
    """A node's stats by weight, by squared weight, and the latter for squared targets."""
    offsets, _, labels, values, weights, _ = level
    for at in range(offsets[node], offsets[node + 1]):
        weight = weights[at] if len(weights) else 1.0
        column, value = (1 + labels[at], 1.0) if len(labels) else (1, values[at])
        sums[0, 0] += weight
        sums[1, 0] += weight * weight
        sums[0, column] += weight * value
        sums[1, column] += weight * weight * value
        sums[2, column] += (weight * value) ** 2


@kernel
def _noise_of(sums: Array) -> tuple[float, float]:
    """What one more branch of a node gains on average by chance: in squared error, and in bits."""
    error, present = 0.0, 0
    for column in range(1, sums.shape[1]):
        mean, present = sums[0, column] / sums[0, 0], present + (sums[0, column] != 0)
        error += (sums[2, column] - 2 * mean * sums[1, column] + mean * mean * sums[1, 0]) / sums[0, 0]
    return error, (present - 1) * sums[1, 0] / sums[0, 0] / np.log(4)
