"""The tree of one sample, and the size of the next sample."""

import math
from statistics import NormalDist

import numpy as np

from dbmine.models.shape import Training
from dbmine.models.streams.settings import Settings
from dbmine.models.trees.gains import Gain
from dbmine.models.trees.growing import Ground, Tree, best_features, by_best, grow, shape_of, splits_on
from dbmine.models.trees.histograms import search
from dbmine.models.trees.level import EVERY_BRANCH
from dbmine.models.trees.nodes import Nodes
from dbmine.models.trees.pruning import collapse_costs
from dbmine.models.trees.shape import Trees


def grow_sample(training: Training, settings: Settings) -> tuple[Trees, int]:
    if training.classes == 1 or not training.encoding.features:
        return _one_leaf(training), settings.min_sample
    ground = Ground(training, spreads=True)
    judge = Gain("entropy", min(settings.min_samples_leaf, len(training) // 2), spreads=True)
    tree = grow(ground, by_best(judge), max_depth=settings.max_depth)
    size = min(_rows_needed(ground, judge, settings.confidence), settings.max_sample)
    return shape_of(ground, [_pruned(tree, settings.prune)]), max(math.ceil(size), settings.min_sample)


def _one_leaf(training: Training) -> Trees:
    nodes = Nodes(np.array([1]), np.array([0]), *np.empty((4, 0), np.int32))
    shares = np.bincount(training.target)[None] / len(training)
    return Trees(nodes, shares, np.ones(1), training.classes, rows=np.array([float(len(training))]))


def _rows_needed(ground: Ground, judge: Gain, confidence: float) -> float:
    """z² variance / spread². A gain is the mean information in a row's branch, and the variance is that of the best."""
    root = ground.root()
    found = search(ground.bins, root, judge, ground.work)
    gains = np.maximum(found.scores[0], 0)
    spread = gains.max() - (gains.min() if len(gains) > 1 else 0)
    if spread < 1e-9:
        return 0 if gains.max() > 1e-9 else math.inf  # the features are all as good, or none has yet shown anything
    taken, classes = splits_on(ground, root, found, best_features(found.scores)).taken, ground.training.classes
    is_known = taken != EVERY_BRANCH
    counts = np.bincount(taken[is_known] * classes + root.labels[is_known], minlength=2 * classes).reshape(2, -1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    bits = np.log2(counts[counts > 0] / expected[counts > 0])
    variance = counts[counts > 0] @ bits**2 / len(taken) - gains.max() ** 2
    return float(NormalDist().inv_cdf((1 + confidence) / 2) ** 2 * variance / spread**2)


def _pruned(tree: Tree, limit: float) -> Tree:
    """The smallest tree of the cost-complexity sequence that errs on at most `limit` more rows than the whole one."""
    nodes, costs = tree.nodes, collapse_costs(tree)
    errors = tree.stats[:, 0] - tree.stats[:, 1:].max(axis=1)
    added = (errors - np.bincount(nodes.parents[1:], errors[1:], len(nodes)))[nodes.splits]
    alphas, steps = np.unique(costs[nodes.splits], return_inverse=True)
    allowed = alphas[np.cumsum(np.bincount(steps, added)) <= limit * errors[nodes.leaves].sum() + 1e-9]
    return tree.pruned(costs <= allowed.max(initial=0))
