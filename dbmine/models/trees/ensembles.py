"""Many CART trees together: bagging, random forests and AdaBoost."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Annotated, Literal

import numpy as np

from dbmine.models.model import likeliest
from dbmine.models.shape import Training
from dbmine.models.trees.cart import two_way_gain
from dbmine.models.trees.gains import Gain
from dbmine.models.trees.growing import Chooser, Ground, Tree, best_features, by_best, grow, shape_of, splits_on
from dbmine.models.trees.histograms import search
from dbmine.models.trees.level import Level
from dbmine.models.trees.nodes import MAX_DEPTH, Nodes
from dbmine.models.trees.params import Estimators, Impurity, MaxBins, MaxDepth, MinSamplesLeaf, least_weight
from dbmine.models.trees.sampling import pieces_of
from dbmine.models.trees.shape import Trees
from dbmine.models.trees.splits import Splits
from dbmine.runtime import Array, Range

MaxSamples = Annotated[
    float | None, Range(above=0, most=1), "The share of rows drawn for each tree; by default all, up to 200,000."
]

_DRAWN_ROWS = 200_000
_SMALLEST_ERROR = 1e-6


def forest(
    training: Training,
    *,
    n_estimators: Estimators = 100,
    max_features: Annotated[
        float | Literal["sqrt", "log2"] | None,
        Range(above=0),
        "How many features each split may choose from, or up to 1 their share; by default 'sqrt', or half for numbers.",
    ] = None,
    criterion: Impurity = "gini",
    max_depth: MaxDepth = MAX_DEPTH,
    min_samples_leaf: MinSamplesLeaf = None,
    max_samples: MaxSamples = None,
    max_bins: MaxBins = None,
) -> Trees:
    """Breiman's random forest: the mean of unpruned trees, each grown on a bootstrap sample, and each split chosen
    among a few features drawn at random."""
    width, given = len(training.encoding.features), max_features or ("sqrt" if training.classes else 0.5)
    if isinstance(given, str):
        tried = math.sqrt(width) if given == "sqrt" else math.log2(width)
    else:
        tried = given * width if given <= 1 else given
    settings = criterion, max_depth, min_samples_leaf, max_samples, max_bins
    return _bootstrapped(training, n_estimators, max(round(tried), 1), *settings)


def bagging(
    training: Training,
    *,
    n_estimators: Estimators = 50,
    criterion: Impurity = "gini",
    max_depth: MaxDepth = MAX_DEPTH,
    min_samples_leaf: MinSamplesLeaf = None,
    max_samples: MaxSamples = None,
    max_bins: MaxBins = None,
) -> Trees:
    """The mean of unpruned trees, each grown on a bootstrap sample with all the features."""
    settings = criterion, max_depth, min_samples_leaf, max_samples, max_bins
    return _bootstrapped(training, n_estimators, len(training.encoding.features), *settings)


def adaboost(
    training: Training,
    *,
    n_estimators: Estimators = 100,
    learning_rate: Annotated[float, Range(above=0, most=2), "Scales each tree's say."] = 0.5,
    max_depth: Annotated[
        int | None, Range(1, MAX_DEPTH), "The depth of each tree; by default it grows with the rows and classes."
    ] = None,
    max_bins: MaxBins = None,
) -> Trees:
    """AdaBoost, in the SAMME form for many classes. Small trees vote, and each is grown with more weight on the rows
    that the one before got wrong."""
    ground, classes, choose = Ground(training, max_bins), training.classes, by_best(Gain())
    depth = max_depth or int(np.clip(math.log10(len(training)) - 1, 1, 4)) + math.ceil(math.log2(classes)) - 1
    weights = np.ones(len(training)) if ground.weights is None else ground.weights
    pieces = pieces_of(training)
    trees: list[Nodes] = []
    votes = []
    for done in range(n_estimators):
        training.work.progress(done, n_estimators, "trees")
        tree = grow(ground, choose, ground.root(None, weights), max_depth=depth)
        choices = likeliest(tree.means[tree.nodes.leaves])
        voter = Trees(tree.nodes, choices[:, None].astype(np.float64), np.ones(1), 0)
        is_wrong = np.concatenate(training.work.map(voter.outputs, pieces))[:, 0] != training.target
        error = max(float(np.sum(weights * is_wrong) / weights.sum()), _SMALLEST_ERROR)
        say = learning_rate * math.log((1 - error) / error * (classes - 1))
        if say < 1e-9 and trees:  # no better than chance
            break
        trees.append(tree.nodes)
        votes.append(say * (choices[:, None] == np.arange(classes)))
        if not is_wrong.any():
            break
        weights = weights * np.array([1.0, math.exp(say)])[is_wrong.view(np.uint8)]
        weights = np.maximum(weights / weights.mean(), 1e-100)
    values = np.concatenate(votes)
    shape = Trees(Nodes.joined(trees), values, np.ones(len(trees)), classes, "softmax")
    return shape if classes > 2 else replace(shape, values=values[:, 1:] - values[:, :1], link="logistic")


def _bootstrapped(
    training: Training,
    tree_count: int,
    tried: int,
    criterion: Impurity,
    max_depth: int,
    min_samples_leaf: int | None,
    max_samples: float | None,
    max_bins: int | None,
) -> Trees:
    ground, work, rows = Ground(training, max_bins), training.work, len(training)
    drawn = max(round(max_samples * rows), 2) if max_samples else min(rows, _DRAWN_ROWS)
    # Larger leaves give better probabilities, and keep the model small enough to store.
    default_leaf = max(int(drawn**0.5 / 15 / (training.classes or 2)), drawn * ground.width // 400_000, 1)
    judge = two_way_gain(training, criterion, least_weight(min_samples_leaf or default_leaf))
    finished: Iterator[int] = count(1)

    def grow_one(number: int) -> Tree:
        random = training.random(number)
        repeats = np.bincount(random.integers(rows, size=drawn), minlength=rows)
        sample = np.flatnonzero(repeats)
        weights = repeats[sample] * (1.0 if ground.weights is None else ground.weights[sample])
        choose = _among_random(judge, tried, random) if tried < len(ground.bins.counts) else by_best(judge)
        root = ground.root(sample, weights)
        tree = grow(ground, choose, root, max_depth=max_depth, least_split=2 * judge.least, whole_levels=True)
        work.need(tree_count * len(tree.nodes) * (40 + 30 * ground.width), "raise params.min_samples_leaf")
        work.progress(next(finished), tree_count, "trees")
        return tree

    shape = shape_of(ground, work.map(grow_one, range(tree_count)))
    return replace(shape, values=_shortened(shape.values)) if training.classes and tree_count > 1 else shape


def _shortened(shares: Array) -> Array:
    """Shares in whole millionths that still sum to 1, which take half the text."""
    return np.asarray(np.diff((shares.cumsum(axis=1) * 1e6).round(), prepend=0) / 1e6)


def _among_random(judge: Gain, tried: int, random: np.random.Generator) -> Chooser:
    """A node that none of its features can split tries all the others."""

    def choose(ground: Ground, level: Level) -> Splits:
        draws = random.random((level.node_count, len(ground.bins.counts)))
        wanted = draws < np.partition(draws, tried, axis=1)[:, tried, None]
        found = search(ground.bins, level, judge, ground.work, wanted)
        features = best_features(found.scores)
        if (is_stuck := features < 0).any():
            found = found.joined(search(ground.bins, level, judge, ground.work, is_stuck[:, None] & ~wanted))
            features = best_features(found.scores)
        return splits_on(ground, level, found, features)

    return choose
