"""Cutting a grown tree back to what its rows can support."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from dbmine.models.trees.growing import Ground, Tree
from dbmine.models.trees.piles import in_turn
from dbmine.models.trees.sampling import folds_of, held_out
from dbmine.models.trees.walking import map_of, tally_leaves
from dbmine.runtime import Array
from dbmine.runtime.disk import blocks, pieces_of, transformed
from dbmine.runtime.kernel import kernel

Grower: TypeAlias = Callable[[Any], Tree]
"""Grows a tree on the rows that a mask picks, or on all for None."""

_FEWEST_ROWS = 30  # beyond one for each class: fewer say too little about any subtree
_TEN_FOLD_CELLS = 20_000
_CROSS_VALIDATED_ROWS = 50_000
_PIECE_ROWS = 16_384
_ROUNDING = 1e-26  # of a squared mean: what is left of a split that gains nothing


def pruned_by_cost(ground: Ground, grow: Grower, alpha: float | None) -> Tree:
    """Breiman's cost-complexity pruning, where a leaf costs `alpha` in mean squared error, which for classes is Gini.

    Without `alpha`, it is the one that does best in cross-validation, or on a tenth of a large table's rows.
    """
    training, work = ground.training, ground.work
    if alpha is not None or len(training) - training.classes < _FEWEST_ROWS:
        tree = grow(None)
        return tree.pruned(collapse_costs(tree) <= (alpha or 0.0) / ground.scale / ground.scale)
    if len(training) * max(ground.width // 8, 1) > _CROSS_VALIDATED_ROWS:
        is_held = held_out(training)
        tree = grow(transformed(np.logical_not, work, is_held))
        held, costs = stats_in(tree, ground, is_held), collapse_costs(tree)
        alphas = np.unique(costs)
        return Tree(tree.nodes, tree.stats + held).pruned(costs <= _least(alphas, losses(tree, costs, held, alphas)))
    folds = folds_of(training, 10 if len(training) * len(ground.bins.counts) <= _TEN_FOLD_CELLS else 5)

    def grow_without(fold: int) -> tuple[Tree, Array, Array]:
        tree = grow(folds != fold)
        return tree, collapse_costs(tree), stats_in(tree, ground, folds == fold)

    left_out = range(folds.max() + 2)  # the last leaves no row out
    *tried, (tree, costs, _) = map(grow_without, left_out) if ground.on_disk else work.map(grow_without, left_out)
    alphas = np.unique(costs)
    between = np.append(np.sqrt(alphas[:-1] * alphas[1:]), np.finfo(float).max)
    return tree.pruned(costs <= _least(alphas, np.sum([losses(*each, between) for each in tried], axis=0)))


def collapse_costs(tree: Tree) -> Array:
    """For each node, the least cost of a leaf at which it is no longer a split."""
    nodes, weights = tree.nodes, tree.stats[:, 0]
    apart = weights[1:] * np.square(tree.means[1:] - tree.means[nodes.parents[1:]]).sum(axis=1)
    gains = np.bincount(nodes.parents[1:], apart, len(nodes)) / weights[0]
    gains[gains <= _ROUNDING * np.square(tree.means).sum(axis=1)] = 0
    return _collapse_costs(nodes.branches.astype(np.int64), nodes.firsts, gains.astype(np.float64))


def stats_in(tree: Tree, ground: Ground, is_held: Any) -> Array:
    """The stats that the held rows of the ground give each node."""
    training, nodes = ground.training, tree.nodes
    walked = map_of(nodes, training.encoding, tree.stats[nodes.leaves, 0])

    def tally(block: slice) -> Array:
        piece, sums = np.flatnonzero(is_held[block]), np.zeros((len(nodes.leaves), ground.width))
        amounts = np.zeros((len(piece), ground.width))
        amounts[:, 0] = 1.0 if ground.weights is None else ground.weights[block][piece]
        if training.classes:
            amounts[np.arange(len(piece)), 1 + ground.labels[block][piece]] = amounts[:, 0]
        else:
            amounts[:, 1] = amounts[:, 0] * ground.values[block][piece]
        tally_leaves(walked, training.rows.take(block).take(piece).matrix, amounts, sums)
        return sums

    held_count = sum(map(np.count_nonzero, pieces_of(is_held)))
    size = ground.block_rows if ground.on_disk else _PIECE_ROWS * len(training) // max(held_count, 1)
    return nodes.totals(reduce(np.add, in_turn(tally, list(blocks(len(training), int(size))), ground.work)))


def losses(tree: Tree, costs: Array, held: Array, alphas: Array) -> Array:
    """How the squared error on held rows differs from the root's, with the tree pruned at each alpha."""
    own = held[:, 0] * np.square(tree.means).sum(axis=1) - 2 * (tree.means * held[:, 1:]).sum(axis=1)
    changes = np.bincount(tree.nodes.parents[1:], own[1:], len(own)) - own * (tree.nodes.branches > 0)
    order = np.argsort(-costs, kind="stable")
    return np.asarray(np.append(0.0, np.cumsum(changes[order]))[np.searchsorted(-costs[order], -alphas)])


def pruned_pessimistically(tree: Tree, confidence: float) -> Tree:
    """C4.5's pruning: a leaf's error rate is taken to be the upper confidence limit of the one on its training rows."""
    from scipy.special import betaincinv

    nodes, weights, right = tree.nodes, tree.stats[:, 0], tree.stats[:, 1:].max(axis=1)
    as_leaf = weights * betaincinv(np.maximum(weights - right, 0) + 1, right, 1 - confidence)
    below, is_cut = np.zeros(len(nodes)), np.zeros(len(nodes), bool)
    for layer in reversed(nodes.layers):
        is_cut[layer] = (nodes.branches[layer] == 0) | (as_leaf[layer] <= below[layer] + 0.1)
        np.add.at(below, nodes.parents[layer], np.where(is_cut[layer], as_leaf[layer], below[layer]))
    return tree.pruned(is_cut)


def _least(alphas: Array, errors: Array) -> float:
    """The alpha with the least error, and of those the one with the smallest tree."""
    return float(alphas[errors <= errors.min() + 1e-9 * abs(errors.min())][-1])


@kernel
def _collapse_costs(branches: Array, firsts: Array, gains: Array) -> Array:
    """A split's own cost is the best gain for each added leaf of any subtree, which Dinkelbach's iteration finds."""
    costs, waiting = np.zeros(len(branches)), np.empty(len(branches), np.int64)
    for top in range(len(branches) - 1, -1, -1):
        while branches[top]:
            waiting[0], count, gain, added = top, 1, 0.0, 0
            while count:
                count -= 1
                node = waiting[count]
                gain, added = gain + gains[node], added + branches[node] - 1
                for child in range(firsts[node], firsts[node] + branches[node]):
                    waiting[count] = child
                    count += costs[child] > costs[top]
            if not gain / added > costs[top]:
                break
            costs[top] = gain / added
    for node in range(len(branches)):
        for child in range(firsts[node], firsts[node] + branches[node]):
            costs[child] = min(costs[child], costs[node])
    return costs
