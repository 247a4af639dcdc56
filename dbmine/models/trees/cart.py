"""CART (Breiman, Friedman, Olshen and Stone): two-way splits, pruned by cost and complexity."""

from dbmine.models.shape import Training
from dbmine.models.trees.gains import Criterion, Gain
from dbmine.models.trees.growing import Chooser, Ground, by_best, grow, shape_of
from dbmine.models.trees.nodes import MAX_DEPTH
from dbmine.models.trees.params import (
    CcpAlpha,
    Impurity,
    MaxBins,
    MaxDepth,
    MinSamplesLeaf,
    MinSamplesSplit,
    least_weight,
)
from dbmine.models.trees.pruning import pruned_by_cost
from dbmine.models.trees.shape import Trees


def cart(
    training: Training,
    *,
    criterion: Impurity = "gini",
    max_depth: MaxDepth = MAX_DEPTH,
    min_samples_leaf: MinSamplesLeaf = None,
    min_samples_split: MinSamplesSplit = None,
    ccp_alpha: CcpAlpha = None,
    max_bins: MaxBins = None,
) -> Trees:
    """One tree of two-way splits, for classes or numbers. It is grown large, then pruned by cost and complexity to the
    size that does best in cross-validation, or on a hold-out above 50,000 rows."""
    choose = by_best(two_way_gain(training, criterion, least_leaf(training, min_samples_leaf)))
    return grown_and_pruned(Ground(training, max_bins), choose, max_depth, min_samples_split, ccp_alpha)


def two_way_gain(training: Training, criterion: Criterion, least: float) -> Gain:
    return Gain(criterion if training.classes else "gini", least)


def least_leaf(training: Training, given: int | None) -> float:
    default = min(len(training) // (150 * training.classes), 5) if training.classes else min(len(training) // 100, 10)
    return least_weight(given or max(default, 1))


def grown_and_pruned(
    ground: Ground, choose: Chooser, max_depth: int, min_samples_split: int | None, ccp_alpha: float | None
) -> Trees:
    least = min_samples_split or len(ground.training) // 20_000
    tree = pruned_by_cost(
        ground,
        lambda is_used: grow(ground, choose, ground.start(is_used), max_depth=max_depth, least_split=least),
        ccp_alpha,
    )
    return shape_of(ground, [tree])
