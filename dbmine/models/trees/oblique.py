"""Oblique trees: a node may also split along the linear combination of its numbers that best follows the target."""

from typing import Annotated

import numpy as np

from dbmine.models.shape import Training
from dbmine.models.trees.bins import Bins, midpoints
from dbmine.models.trees.cart import grown_and_pruned, least_leaf, two_way_gain
from dbmine.models.trees.gains import Gain
from dbmine.models.trees.growing import Ground, best_features, splits_on
from dbmine.models.trees.histograms import search
from dbmine.models.trees.level import Level, node_ranges
from dbmine.models.trees.nodes import MAX_DEPTH, OBLIQUE
from dbmine.models.trees.params import CcpAlpha, Impurity, MaxBins, MaxDepth, MinSamplesLeaf, MinSamplesSplit
from dbmine.models.trees.shape import Trees
from dbmine.models.trees.splits import Splits
from dbmine.runtime import Array, Range
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.blas import one_blas_thread
from dbmine.runtime.kernel import kernel, summing_kernel

_STEPS = 1024  # along a node's direction
_FITTED_ROWS = 20_000  # of a node, which settle its direction well enough
_ROWS_A_TERM = 5
_RIDGE = 1e-3
_SLIGHT = 0.03  # of the largest standardised coefficient: a term that would only lengthen the rule
_LARGEST = 1e50  # a feature with values beyond it, or a spread below its inverse, could make a sum overflow


def oblique(
    training: Training,
    *,
    max_terms: Annotated[int, Range(2, 100), "The most features in one split."] = 20,
    criterion: Impurity = "gini",
    max_depth: MaxDepth = MAX_DEPTH,
    min_samples_leaf: MinSamplesLeaf = None,
    min_samples_split: MinSamplesSplit = None,
    ccp_alpha: CcpAlpha = None,
    max_bins: MaxBins = None,
) -> Trees:
    """One tree like 'cart', but a node splits on a weighted sum of numbers where that gains more than any one feature.
    The weights are the node's first linear discriminant, or for a number target its regression."""
    ground = Ground(training, max_bins)
    judge = two_way_gain(training, criterion, least_leaf(training, min_samples_leaf))
    with one_blas_thread():
        return grown_and_pruned(ground, _Slanting(ground, judge, max_terms), max_depth, min_samples_split, ccp_alpha)


class _Slanting:
    """A chooser."""

    def __init__(self, ground: Ground, judge: Gain, max_terms: int) -> None:
        features = ground.training.encoding.features
        ground.work.need(8 * len(ground.training) * len(features))
        self.judge, self.matrix = judge, ground.training.rows.matrix
        self.means, self.scales = np.array([(each.mean, each.scale) for each in features]).T.copy()
        sizes = np.array(
            [np.abs(each).max(initial=0, where=np.isfinite(each)) for each in ground.training.rows.columns]
        )
        is_tame = (sizes < _LARGEST) & (self.scales > 1 / _LARGEST)
        self.numbers = np.flatnonzero(~ground.bins.is_category & is_tame)
        self.term_count = min(max_terms, len(self.numbers))

    def __call__(self, ground: Ground, level: Level) -> Splits:
        found = search(ground.bins, level, self.judge, ground.work)
        splits, scores = splits_on(ground, level, found, best_features(found.scores)), found.scores
        sizes = np.diff(level.offsets)
        nodes = np.flatnonzero(sizes >= 2 * _ROWS_A_TERM)
        if self.term_count < 2 or len(nodes) == 0:
            return splits
        terms = np.zeros((level.node_count, self.term_count), np.int64)
        coefficients = np.zeros(terms.shape)
        terms[nodes] = self.numbers[np.argsort(-scores[nodes][:, self.numbers].round(12), axis=1, kind="stable")][
            :, : self.term_count
        ]
        step = max(1, 500_000 // (self.term_count * (self.term_count + level.width)))
        pieces = np.array_split(nodes, min(len(nodes), max(len(nodes) // step, 4 * (len(level.rows) > 50_000), 1)))
        coefficients[nodes] = np.concatenate(
            ground.work.map(lambda piece: self._directions(ground, level, piece, terms[piece], sizes[piece]), pieces)
        )
        sums, codes = np.zeros(len(level.rows)), np.zeros((1, len(level.rows)), np.uint16)
        arguments = self.matrix, self.means, level.offsets, level.rows, terms, coefficients, sums, codes[0]
        ground.work.map(lambda each: _project(*arguments, *each), node_ranges(level))
        steps = Bins(codes, np.array([_STEPS + 1]), np.zeros(1, bool), np.empty(0), np.empty(0))
        along = search(steps, level._replace(rows=np.arange(len(sums), dtype=np.uint32)), self.judge, ground.work)
        # Each term has a free coefficient, which gains this much by chance alone.
        counts = np.count_nonzero(coefficients, axis=1)
        wins = (counts > 1) & (along.scores[:, 0] * (1 - counts / sizes) > np.maximum(scores.max(axis=1), 0) * 1.02)
        last_left = np.maximum.reduceat(np.where(along.verdicts.routes == 0, along.bins, 0), along.offsets[:-1])
        goes_right = codes[0] > last_left.repeat(sizes)
        lows = np.maximum.reduceat(np.where(goes_right, -np.inf, sums), level.offsets[:-1])
        highs = np.minimum.reduceat(np.where(goes_right, sums, np.inf), level.offsets[:-1])
        slants = [
            (terms[node][coefficients[node] != 0], coefficients[node][coefficients[node] != 0], cut)
            for node, cut in zip(np.flatnonzero(wins), midpoints(lows[wins], highs[wins]), strict=True)
        ]
        is_kept = ~wins.repeat(splits.entries)
        return splits._replace(
            features=np.where(wins, OBLIQUE, splits.features),
            branches=np.where(wins, 2, splits.branches),
            offsets=offsets_of(splits.entries * ~wins),
            bins=splits.bins[is_kept],
            routes=splits.routes[is_kept],
            taken=np.where(wins.repeat(sizes), goes_right, splits.taken),
            slants=slants,
        )

    def _directions(self, ground: Ground, level: Level, nodes: Array, terms: Array, sizes: Array) -> Array:
        """The first canonical direction between each node's terms and its target, with coefficients of four digits."""
        count = self.term_count
        products, crossed = np.zeros((len(nodes), count + 1, count + 1)), np.zeros((len(nodes), level.width, count + 1))
        every = np.maximum(sizes // _FITTED_ROWS, 1).astype(np.uint64)
        _sum_products(
            self.matrix, self.means, self.scales, ground.training.keys, level, nodes, terms, every, products, crossed
        )
        products /= np.maximum(crossed[:, :1, -1:], 1e-300)
        crossed /= np.maximum(crossed[:, :1, -1:], 1e-300)
        means, shares = products[:, :-1, -1], crossed[:, 1:, -1]
        covariances = products[:, :-1, :-1] - means[:, :, None] * means[:, None, :]
        with_target = crossed[:, 1:, :-1] - shares[:, :, None] * means[:, None, :]
        if ground.training.classes:
            with_target /= np.sqrt(np.maximum(shares, 1e-12))[:, :, None]
        variances = np.diagonal(covariances, axis1=1, axis2=2)
        is_used = (variances > 1e-10 * (1 + means**2)) & (np.arange(count) < sizes[:, None] // _ROWS_A_TERM)
        factors = is_used / np.sqrt(np.where(is_used, variances, 1))
        correlations = covariances * factors[:, :, None] * factors[:, None, :] + _RIDGE * np.eye(count)
        with_target = with_target.transpose(0, 2, 1) * factors[:, :, None]
        fitted = np.linalg.solve(correlations, with_target)
        contrast = np.sqrt(np.arange(1.0, level.width))[None, :, None]
        for _ in range(12 if level.width > 3 else 0):  # power iteration
            contrast = with_target.transpose(0, 2, 1) @ (fitted @ contrast)
            contrast /= np.maximum(np.abs(contrast).max(axis=1, keepdims=True), 1e-300)
        directions = (fitted @ contrast)[:, :, 0]
        leads = np.abs(directions).argmax(axis=1)[:, None]
        is_used &= np.abs(directions) > _SLIGHT * np.abs(np.take_along_axis(directions, leads, 1))
        weights = np.where(is_used, directions * factors / self.scales[terms], 0)
        weights /= np.where(is_used.any(axis=1, keepdims=True), np.take_along_axis(weights, leads, 1), 1)
        return np.array([float(f"{weight:.4g}") for weight in weights.ravel().tolist()]).reshape(weights.shape)


@summing_kernel
def _sum_products(
    matrix: Array,
    means: Array,
    scales: Array,
    keys: Array,
    level: Level,
    nodes: Array,
    terms: Array,
    every: Array,
    products: Array,
    crossed: Array,
) -> None:
    """Weighted sums of each node's standardised terms and a 1: times each other, and times each column of stats."""
    count = terms.shape[1] + 1
    standard = np.ones(count)
    for place in range(len(nodes)):
        for at in range(level.offsets[nodes[place]], level.offsets[nodes[place] + 1]):
            row, weight = level.rows[at], level.weights[at] if len(level.weights) else 1.0
            if (keys[row] >> np.uint64(32)) % every[place]:
                continue
            for index in range(count - 1):
                term = terms[place, index]
                standard[index] = (
                    (matrix[row, term] - means[term]) / scales[term] if np.isfinite(matrix[row, term]) else 0
                )
            column, amount = (1 + level.labels[at], 1.0) if len(level.labels) else (1, level.values[at])
            crossed[place, 0, count - 1] += weight
            for first in range(count):
                part = weight * standard[first]
                crossed[place, column, first] += part * amount
                for second in range(count):
                    products[place, first, second] += part * standard[second]


@kernel
def _project(
    matrix: Array,
    means: Array,
    offsets: Array,
    rows: Array,
    terms: Array,
    coefficients: Array,
    sums: Array,
    codes: Array,
    first_node: int,
    end_node: int,
) -> None:
    """Each row's sum, added up exactly as in scoring, and its step between the node's least and greatest."""
    for node in range(first_node, end_node):
        low, high = np.inf, -np.inf
        for at in range(offsets[node], offsets[node + 1]):
            total = 0.0
            for index in range(terms.shape[1]):
                value = matrix[rows[at], terms[node, index]]
                total += coefficients[node, index] * (value if np.isfinite(value) else means[terms[node, index]])
            sums[at], low, high = total, min(low, total), max(high, total)
        for at in range(offsets[node], offsets[node + 1] if low < high else 0):
            codes[at] = (sums[at] - low) / (high - low) * _STEPS
