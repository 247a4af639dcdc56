"""Quinlan's trees, which give each level of a category a branch: ID3, and C4.5 with the boosting of C5.0."""

from functools import partial
from typing import Annotated, Any

import numpy as np

from dbmine.models.model import likeliest
from dbmine.models.shape import Training
from dbmine.models.trees.gains import Gain
from dbmine.models.trees.growing import Chooser, Ground, best_features, by_best, grow, shape_of, splits_on
from dbmine.models.trees.histograms import search
from dbmine.models.trees.level import Level
from dbmine.models.trees.nodes import MAX_DEPTH
from dbmine.models.trees.params import MaxBins, MaxDepth, MinSamplesLeaf, MinSamplesSplit, least_weight
from dbmine.models.trees.piles import Pile, in_turn
from dbmine.models.trees.pruning import collapse_costs, pruned_pessimistically
from dbmine.models.trees.shape import Trees
from dbmine.models.trees.splits import Splits
from dbmine.runtime import Array, Range
from dbmine.runtime.disk import blocks, joined, transformed

_PIECE_ROWS = 16_384


def id3(
    training: Training,
    *,
    max_depth: MaxDepth = MAX_DEPTH,
    min_samples_leaf: MinSamplesLeaf = None,
    min_samples_split: MinSamplesSplit = None,
    max_bins: MaxBins = None,
) -> Trees:
    """One tree that splits by information gain, with a branch for each level of a category and two for a number. It is
    not pruned: growth stops at nodes that are pure, or small beside the table."""
    ground, count = Ground(training, max_bins), len(training)
    judge = Gain("entropy", least_weight(min_samples_leaf or int(np.clip(count // 100, 1, 10))), many_way=True)
    least = min_samples_split or min(count // 25, 2 * count**0.5) / (training.classes - 1)
    tree = grow(ground, by_best(judge), max_depth=max_depth, least_split=least)
    return shape_of(ground, [tree.pruned(collapse_costs(tree) <= 0)])


def c45(
    training: Training,
    *,
    confidence: Annotated[float, Range(above=0, most=0.5), "The lower it is, the more is pruned."] = 0.25,
    trials: Annotated[int, Range(1, 1000), "Above 1, the most trees that are boosted as in C5.0."] = 1,
    max_depth: MaxDepth = MAX_DEPTH,
    min_samples_leaf: Annotated[
        int | None, Range(1, 10**9), "The rows that two branches of a split must have; by default 2, or 1 in 20,000."
    ] = None,
    max_bins: MaxBins = None,
) -> Trees:
    """One tree that splits by gain ratio and is pruned by pessimistic error estimates. A row with a missing value goes
    down every branch in fractions. With `trials`, further trees attend to the rows that the last one got wrong."""
    ground, count = Ground(training, max_bins, spreads=True), len(training)
    least = least_weight(min_samples_leaf or max(min(count // 4, 2), count // 20_000, 1))
    weights, trees, work = ground.weights, [], training.work
    for trial in range(trials):
        work.progress(trial, trials, "trees")
        grown = grow(ground, by_gain_ratio(least), ground.start(None, weights), max_depth=max_depth)
        trees.append(tree := pruned_pessimistically(grown, confidence))
        if trials == 1:
            break
        is_wrong = _mistakes(ground, shape_of(ground, [tree]))
        if weights is None:
            weights = transformed(lambda own: np.ones(len(own)), work, is_wrong)
        right, wrong = sum((np.bincount(is_wrong[block], weights[block], 2) for block in blocks(count)), np.zeros(2))
        if wrong >= right and trial:
            trees.pop()
        if not 0.1 <= wrong < right:
            break
        least = max(least, 0.2 * count / len(trees[0].nodes.leaves))  # or later trees give each heavy row a leaf
        moved = (right - wrong) / 4  # half the way to equal shares, added evenly so that no row's weight explodes
        added = moved / sum(np.count_nonzero(is_wrong[block]) for block in blocks(count))
        weights = transformed(partial(_reweighted, added, 1 - moved / right), work, weights, is_wrong)
    return shape_of(ground, trees)


def _mistakes(ground: Ground, shape: Trees) -> Any:
    """Whether each training row gets the wrong class."""
    training, size = ground.training, ground.block_rows if ground.on_disk else _PIECE_ROWS

    def are_wrong(block: slice) -> Any:
        return likeliest(shape.outputs(training.rows.take(block))) != training.target[block]

    pieces = in_turn(are_wrong, list(blocks(len(training), size)), ground.work)
    return joined(pieces, np.empty(0, bool), ground.work, on_disk=ground.on_disk)


def _reweighted(added: float, factor: float, weights: Array, is_wrong: Array) -> Array:
    return np.where(is_wrong, weights + added, np.maximum(weights * factor, 1e-3))


def by_gain_ratio(least: float) -> Chooser:
    """Of the features with at least the average gain, the one with the most for the entropy of its branches."""
    judge = Gain("entropy", least, many_way=True, spreads=True, charges_cuts=True)

    def choose(ground: Ground, level: Level | Pile) -> Splits:
        found = search(ground.bins, level, judge, ground.work)
        gains = found.scores
        helps = gains > 1e-9
        # A category with nearly a level for each row has a huge gain, and would leave no other above the average.
        is_counted = helps & ~(ground.bins.is_category & (ground.bins.counts >= max(0.3 * len(ground.training), 8)))
        average = np.where(is_counted, gains, 0).sum(axis=1) / np.maximum(is_counted.sum(axis=1), 1)
        ratios = np.where(helps & (gains >= average[:, None] - 1e-9), gains / np.maximum(found.asides, 1e-9), -np.inf)
        return splits_on(ground, level, found, best_features(ratios))

    return choose
