"""Quinlan's trees, which give each level of a category a branch: ID3, and C4.5 with the boosting of C5.0."""

from typing import Annotated

import numpy as np

from dbmine.models.model import likeliest
from dbmine.models.shape import Training
from dbmine.models.trees.gains import Gain
from dbmine.models.trees.growing import Chooser, Ground, Splits, best_features, by_best, grow, shape_of, splits_on
from dbmine.models.trees.histograms import search
from dbmine.models.trees.level import Level
from dbmine.models.trees.nodes import MAX_DEPTH
from dbmine.models.trees.params import MaxBins, MaxDepth, MinSamplesLeaf, MinSamplesSplit, least_weight
from dbmine.models.trees.pruning import collapse_costs, pruned_pessimistically
from dbmine.models.trees.sampling import pieces_of
from dbmine.models.trees.shape import Trees
from dbmine.runtime import Range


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
    weights, trees, pieces = ground.root().weights, [], pieces_of(training) if trials > 1 else []
    for trial in range(trials):
        training.work.progress(trial, trials, "trees")
        grown = grow(ground, by_gain_ratio(least), ground.root(None, weights), max_depth=max_depth)
        trees.append(tree := pruned_pessimistically(grown, confidence))
        if trials == 1:
            break
        is_wrong = (
            likeliest(np.concatenate(training.work.map(shape_of(ground, [tree]).outputs, pieces))) != training.target
        )
        wrong, right = weights[is_wrong].sum(), weights[~is_wrong].sum()
        if wrong >= right and trial:
            trees.pop()
        if not 0.1 <= wrong < right:
            break
        least = max(least, 0.2 * count / len(trees[0].nodes.leaves))  # or later trees give each heavy row a leaf
        moved = (right - wrong) / 4  # half the way to equal shares, added evenly so that no row's weight explodes
        weights = np.where(is_wrong, weights + moved / is_wrong.sum(), np.maximum(weights * (1 - moved / right), 1e-3))
    return shape_of(ground, trees)


def by_gain_ratio(least: float) -> Chooser:
    """Of the features with at least the average gain, the one with the most for the entropy of its branches."""
    judge = Gain("entropy", least, many_way=True, spreads=True, charges_cuts=True)

    def choose(ground: Ground, level: Level) -> Splits:
        found = search(ground.bins, level, judge, ground.work)
        gains = found.scores
        helps = gains > 1e-9
        # A category with nearly a level for each row has a huge gain, and would leave no other above the average.
        is_counted = helps & ~(ground.bins.is_category & (ground.bins.counts >= max(0.3 * len(ground.training), 8)))
        average = np.where(is_counted, gains, 0).sum(axis=1) / np.maximum(is_counted.sum(axis=1), 1)
        ratios = np.where(helps & (gains >= average[:, None] - 1e-9), gains / np.maximum(found.asides, 1e-9), -np.inf)
        return splits_on(ground, level, found, best_features(ratios))

    return choose
