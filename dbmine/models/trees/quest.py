"""QUEST (Loh and Shih): choose the feature by a test, and only then its cut, by discriminant analysis."""

import math
from typing import Annotated

import numpy as np

from dbmine.models.shape import Training
from dbmine.models.trees.cart import grown_and_pruned, least_leaf
from dbmine.models.trees.gains import rising_order
from dbmine.models.trees.growing import Ground, best_features, splits_on
from dbmine.models.trees.histograms import Sets, Verdicts, search
from dbmine.models.trees.level import Level
from dbmine.models.trees.nodes import MAX_DEPTH
from dbmine.models.trees.params import CcpAlpha, MaxBins, MaxDepth, MinSamplesLeaf, MinSamplesSplit
from dbmine.models.trees.piles import Pile
from dbmine.models.trees.shape import Trees
from dbmine.models.trees.significance import log_independence, log_tail
from dbmine.models.trees.splits import Splits
from dbmine.runtime import Array, Range
from dbmine.runtime.kernel import kernel

_AVERAGING_ROUNDS = 20


def quest(
    training: Training,
    *,
    alpha: Annotated[
        float, Range(above=0, below=1), "Where no feature's means differ at this level, their spreads are tested."
    ] = 0.05,
    max_depth: MaxDepth = MAX_DEPTH,
    min_samples_leaf: MinSamplesLeaf = None,
    min_samples_split: MinSamplesSplit = None,
    ccp_alpha: CcpAlpha = None,
    max_bins: MaxBins = None,
) -> Trees:
    """One tree of two-way splits that does not favour features with many values. Analysis of variance, Levene's test or
    a chi-square test picks the feature, and quadratic discriminant analysis places the cut. It is pruned as
    'cart' is."""
    ground, least = Ground(training, max_bins), least_leaf(training, min_samples_leaf)
    bins = ground.bins
    centres = np.concatenate([_tamed(each) for each in np.split(bins.centres, bins.starts[1:-1])])
    width, numbers = len(bins.counts), int((~bins.is_category).sum())

    def judge(sets: Sets) -> Verdicts:
        verdicts = Verdicts.blank(sets)
        _judge(sets, centres, bins.starts, least, verdicts)
        return verdicts

    def choose(ground: Ground, level: Level | Pile) -> Splits:
        found = search(ground.bins, level, judge, ground.work)
        means, spreads = found.scores, found.asides
        by_spread = (means.max(axis=1) < math.log(width / alpha)) & (
            spreads.max(axis=1) > math.log((width + numbers) / alpha)
        )
        return splits_on(ground, level, found, best_features(np.where(by_spread[:, None], spreads, means)))

    return grown_and_pruned(ground, choose, max_depth, min_samples_split, ccp_alpha)


def _tamed(centres: Array) -> Array:
    """A feature's values within 1 of 0, and infinite ones just beyond the others, so that squares can be summed."""
    finite = centres[np.isfinite(centres)]
    scaled = centres / max(np.abs(finite).max(initial=0), 1e-300)
    low, high = (scaled[np.isfinite(centres)][[0, -1]]) if len(finite) else (0.0, 0.0)
    return np.asarray(np.clip(scaled, low - (high - low or 1) / 10, high + (high - low or 1) / 10))


@kernel
def _judge(sets: Sets, centres: Array, starts: Array, least: float, verdicts: Verdicts) -> None:
    for pair in range(len(sets.features)):
        start, end, is_category = sets.offsets[pair], sets.offsets[pair + 1], sets.is_category[pair]
        known_end = end - (sets.has_missing[pair] and not is_category)
        stats, order = sets.stats[start:known_end], np.arange(known_end - start)
        if len(stats) < 2:
            continue
        if is_category:
            values = _canonical_values(stats)
            order = rising_order(values)
        else:
            values = np.empty(len(stats))
            for entry in range(len(stats)):
                values[entry] = centres[starts[sets.features[pair]] + sets.bins[start + entry]]
        moments = _moments(stats, values, np.zeros(stats.shape[1]), False)
        mean, middle = moments[0, 1], _middle(stats, values, order, moments, least)
        if middle == 0:
            continue
        for place in range(middle, len(stats)):
            verdicts.routes[start + order[place]] = 1
        if is_category:
            verdicts.scores[pair] = -log_independence(stats, order)
            continue
        if known_end < end:  # a missing value goes where the node's mean would
            verdicts.routes[known_end] = mean > (values[middle - 1] + values[middle]) / 2
        verdicts.scores[pair] = -_log_anova(moments)
        verdicts.asides[pair] = -_log_anova(_moments(stats, values, moments[:, 1].copy(), True))


@kernel
def _moments(stats: Array, values: Array, origins: Array, as_distances: bool) -> Array:
    """The weight, mean and sum of squared deviations of all rows, then of each class; or those of their distances from
    each class's origin."""
    moments = np.zeros((stats.shape[1], 3))
    for column in range(1, stats.shape[1]):
        weight, mean, squares = 0.0, 0.0, 0.0
        for entry in range(len(stats)):
            if stats[entry, column] > 0:
                value = abs(values[entry] - origins[column]) if as_distances else values[entry]
                weight, mean, squares = _pooled(weight, mean, squares, stats[entry, column], value, 0.0)
        moments[column, 0], moments[column, 1], moments[column, 2] = weight, mean, squares
        _add(moments, 0, moments, column)
    return moments


@kernel
def _pooled(
    weight: float, mean: float, squares: float, other_weight: float, other_mean: float, other_squares: float
) -> tuple[float, float, float]:
    share, apart = other_weight / (weight + other_weight), other_mean - mean
    return weight + other_weight, mean + share * apart, squares + other_squares + weight * share * apart * apart


@kernel
def _add(sums: Array, row: int, moments: Array, other: int) -> None:
    if moments[other, 0] > 0:
        sums[row, 0], sums[row, 1], sums[row, 2] = _pooled(
            sums[row, 0], sums[row, 1], sums[row, 2], moments[other, 0], moments[other, 1], moments[other, 2]
        )


@kernel
def _log_anova(moments: Array) -> float:
    """The log p-value that the classes have one mean, by Bartlett's chi-square form of the F test."""
    within, classes = 0.0, 0
    for row in range(1, len(moments)):
        within, classes = within + moments[row, 2], classes + (moments[row, 0] > 0)
    if moments[0, 2] <= 1e-20 * moments[0, 0] * moments[0, 1] ** 2:
        return 0.0
    ratio = moments[0, 2] / max(within, 1e-15 * moments[0, 2])
    return log_tail((moments[0, 0] - 1 - (classes + 1) / 2) * math.log(ratio), classes - 1)


@kernel
def _canonical_values(stats: Array) -> Array:
    """A number for each level that tells the classes apart best (its first CRIMCOORD), by reciprocal averaging."""
    values, width = np.empty(len(stats)), stats.shape[1]
    scores, origins = np.sqrt(np.arange(width * 1.0)), np.zeros(width)
    for _ in range(_AVERAGING_ROUNDS if width > 3 else 1):
        for entry in range(len(stats)):
            values[entry] = 0.0
            for column in range(1, width):
                values[entry] += stats[entry, column] / stats[entry, 0] * scores[column]
        moments = _moments(stats, values, origins, False)
        if moments[0, 2] < 1e-20:
            break
        for column in range(1, width):
            scores[column] = (moments[column, 1] - moments[0, 1]) / math.sqrt(moments[0, 2] / moments[0, 0])
    return values


@kernel
def _middle(stats: Array, values: Array, order: Array, moments: Array, least: float) -> int:
    """How many of the ordered entries go left, or 0 if no cut leaves enough on both sides."""
    two = _superclasses(moments)
    if two[0, 0] == 0 or two[1, 0] == 0:
        return 0
    cut = _boundary(two)
    if not values[order[0]] <= cut < values[order[-1]]:
        cut = (two[0, 1] + two[1, 1]) / 2
    left, middle = 0.0, 0
    for place in range(1, len(order)):
        left += stats[order[place - 1], 0]
        if min(left, moments[0, 0] - left) >= least - 1e-9 and (middle == 0 or values[order[place - 1]] <= cut):
            middle = place
    return middle


@kernel
def _superclasses(moments: Array) -> Array:
    """The moments of two groups of classes, by 2-means on the class means; or of the largest class and the rest."""
    low, high, largest = np.inf, -np.inf, 1
    for row in range(1, len(moments)):
        if moments[row, 0] > 0:
            low, high = min(low, moments[row, 1]), max(high, moments[row, 1])
            largest = row if moments[row, 0] > moments[largest, 0] else largest
    border, two = (low + high) / 2, np.zeros((2, 3))
    for _ in range(len(moments) - 2):
        two[:] = 0.0
        for row in range(1, len(moments)):
            _add(two, int(moments[row, 1] > border if low < high else row != largest), moments, row)
        if border == (two[0, 1] + two[1, 1]) / 2:
            break
        border = (two[0, 1] + two[1, 1]) / 2
    return two


@kernel
def _boundary(two: Array) -> float:
    """Where two weighted normal densities meet, nearest to the middle of their means; or NaN if they never do."""
    middle, half = (two[0, 1] + two[1, 1]) / 2, (two[1, 1] - two[0, 1]) / 2
    floor = 1e-6 * (half * half + (two[0, 2] + two[1, 2]) / (two[0, 0] + two[1, 0]))
    first, second = max(two[0, 2] / two[0, 0], floor), max(two[1, 2] / two[1, 0], floor)
    a, b = first - second, -2 * half * (first + second)
    c = a * half * half + 2 * first * second * math.log(two[0, 0] / two[1, 0] * math.sqrt(second / first))
    return float(middle + 2 * c / (math.sqrt(b * b - 4 * a * c) - b))
