"""CHAID (Kass): merge the values that do not differ, and split many ways where the rest differ significantly."""

import math
from typing import Annotated

import numpy as np

from dbmine.models.shape import Training
from dbmine.models.trees.gains import rising_order
from dbmine.models.trees.growing import Ground, by_best, grow, shape_of
from dbmine.models.trees.histograms import Sets, Verdicts
from dbmine.models.trees.nodes import MAX_DEPTH
from dbmine.models.trees.params import MaxDepth, MinSamplesLeaf, least_weight
from dbmine.models.trees.shape import Trees
from dbmine.models.trees.significance import log_independence, log_sum
from dbmine.runtime import Array, Range
from dbmine.runtime.kernel import kernel

_FREE_LEVELS = 64  # with more, only levels that are neighbours by their share of the commonest class are merged


def chaid(
    training: Training,
    *,
    alpha_merge: Annotated[float, Range(above=0, most=1), "Two groups are merged if their p-value is above it."] = 0.05,
    alpha_split: Annotated[float, Range(above=0, most=1), "The adjusted p-value that a split must reach."] = 0.05,
    max_depth: MaxDepth = MAX_DEPTH,
    min_samples_leaf: MinSamplesLeaf = None,
    max_bins: Annotated[int, Range(2, 256), "The most ranges that a number is cut into."] = 10,
) -> Trees:
    """One tree of many-way splits. The levels of a category, or neighbouring ranges of a number, are merged while a
    chi-square test cannot tell them apart. The feature with the least Bonferroni-adjusted p-value then splits the node,
    if that is significant."""
    ground = Ground(training, max_bins, tails=False)
    least = least_weight(min_samples_leaf or int(np.clip(len(training) // (50 * training.classes), 1, 20)))

    def judge(sets: Sets) -> Verdicts:
        verdicts = Verdicts.blank(sets)
        _judge(sets, math.log(alpha_merge), math.log(alpha_split), least, verdicts)
        return verdicts

    return shape_of(ground, [grow(ground, by_best(judge), max_depth=max_depth, least_split=2 * least)])


@kernel
def _judge(sets: Sets, log_merge: float, log_split: float, least: float, verdicts: Verdicts) -> None:
    for pair in range(len(sets.features)):
        start, end = sets.offsets[pair], sets.offsets[pair + 1]
        if end - start < 2:
            continue
        stats, is_category = sets.stats[start:end].copy(), sets.is_category[pair]
        floats = sets.has_missing[pair] and not is_category
        live, is_free = np.arange(len(stats)), is_category and len(stats) <= _FREE_LEVELS
        if is_category and not is_free:
            live = _by_commonest_class(stats)
        groups = np.arange(len(stats))
        count = _merge(stats, live, groups, is_free, floats, log_merge, least)
        log_p = log_independence(stats, live[:count]) + _log_groupings(len(stats), count, is_category, floats)
        if log_p <= log_split and min(stats[live[0], 0], stats[live[1], 0]) >= least:
            verdicts.scores[pair], verdicts.branches[pair] = -log_p, count
            for branch in range(count):
                for entry in range(len(stats)):
                    if groups[entry] == live[branch]:
                        verdicts.routes[start + entry] = branch


@kernel
def _by_commonest_class(stats: Array) -> Array:
    totals, shares = np.zeros(stats.shape[1] - 1), np.empty(len(stats))
    for entry in range(len(stats)):
        for label in range(len(totals)):
            totals[label] += stats[entry, label + 1]
    commonest = 1 + rising_order(totals)[-1]
    for entry in range(len(stats)):
        shares[entry] = stats[entry, commonest] / stats[entry, 0]
    return rising_order(shares)


@kernel
def _merge(
    stats: Array, live: Array, groups: Array, is_free: bool, floats: bool, log_merge: float, least: float
) -> int:
    """Merge the likest two groups while they are alike, then while one is too small. Gives how many are left in `live`.

    Only neighbours merge, unless the order `is_free`. The last entry, if it `floats`, may join any group.
    """
    count, last = len(stats), len(stats) - 1
    known, two = np.full((count, count), np.nan), np.empty(2, np.int64)
    while count > 2:
        best, best_is_due, kept, gone = -np.inf, False, 0, 1
        for first in range(count - 1):
            second = first + 1
            while second < count:
                two[0], two[1] = live[first], live[second]
                if np.isnan(known[two[0], two[1]]):
                    known[two[0], two[1]] = log_independence(stats, two)
                log_p = known[two[0], two[1]]
                is_due = log_p > log_merge or min(stats[two[0], 0], stats[two[1], 0]) < least
                if is_due and (log_p > best + 1e-9 or not best_is_due):
                    best, best_is_due, kept, gone = log_p, True, first, second
                if is_free:
                    second += 1
                else:
                    second = count - 1 if floats and live[count - 1] == last and second < count - 1 else count
        if not best_is_due:
            break
        for column in range(stats.shape[1]):
            stats[live[kept], column] += stats[live[gone], column]
        for entry in range(len(stats)):
            known[entry, live[kept]] = known[live[kept], entry] = np.nan
            if groups[entry] == live[gone]:
                groups[entry] = live[kept]
        count -= 1
        for place in range(gone, count):
            live[place] = live[place + 1]
    return count


@kernel
def _log_groupings(values: int, groups: int, is_category: bool, floats: bool) -> float:
    """The Bonferroni multiplier: in how many ways the values could have been merged into so many groups."""
    if is_category:
        stirling = np.full(groups + 1, -np.inf)
        stirling[1] = 0.0
        for _ in range(values - 1):
            for size in range(groups, 1, -1):
                stirling[size] = log_sum(stirling[size] + math.log(size), stirling[size - 1])
        return stirling[groups]  # type: ignore[no-any-return]
    ordered = math.lgamma(values) - math.lgamma(groups) - math.lgamma(values - groups + 1)
    return ordered + (math.log((groups - 1 + groups * (values - groups)) / (values - 1)) if floats else 0.0)
