"""Growing a tree level by level. The methods differ only in how they choose the splits of a level."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dbmine.models.shape import Training
from dbmine.models.trees.bins import bin_rows
from dbmine.models.trees.histograms import Judge, Search, search
from dbmine.models.trees.level import EVERY_BRANCH, Children, Level, children_of, descend, runs_of, some_nodes
from dbmine.models.trees.nodes import MAX_DEPTH, Nodes
from dbmine.models.trees.piles import Pile, Router, chunk_rows, in_turn
from dbmine.models.trees.sampling import sample_of
from dbmine.models.trees.shape import Trees
from dbmine.models.trees.splits import NO_ROWS, Splits, nodes_of
from dbmine.runtime import Array, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.disk import blocks, is_on_disk, pieces_of, transformed

EXACT_ROWS = 20_000

_TIE = 1e-9
_SEARCH_SHARE = 8  # of free memory, for what the search of a level keeps


class Ground:
    """What all the trees of one model grow from. Weights are scaled to a mean of 1, so that they count like rows.

    If the trees `spread` rows with missing values over all branches, a NULL category is missing too. If the training
    rows wait on disk, so do `labels`, `values` and `weights`.
    """

    def __init__(
        self, training: Training, max_bins: int | None = None, *, spreads: bool = False, tails: bool = True
    ) -> None:
        self.training, self.spreads = training, spreads
        self.width = 1 + (training.classes or 1)
        default_bins = EXACT_ROWS if len(training) <= EXACT_ROWS else 1024 if len(training) <= 200_000 else 255
        default_bins = min(default_bins, 256_000 // self.width)
        self.bins = bin_rows(training, max_bins or default_bins, null_is_level=not spreads, tails=tails)
        self.on_disk, target, work = is_on_disk(training.target), training.target, training.work
        self.unit, self.origin, self.scale = 1.0, 0.0, 1.0
        self.weights: Any = None
        if training.weights is not None:
            self.unit = float(sum(own.sum() for own in pieces_of(training.weights))) / len(training)
            self.weights = transformed(lambda own: np.maximum(own / self.unit, 1e-100), work, training.weights)
        self.labels, self.values = np.empty(0, np.uint16), np.empty(0)
        if training.classes:
            self.labels = transformed(lambda own: own.astype(np.uint16), work, target)
        else:  # an actual value and a power of two lose no digits
            self.origin = float(np.quantile(target[sample_of(training)], 0.5, method="lower"))
            self.scale = 2.0 ** int(np.frexp(max(np.abs(own - self.origin).max() for own in pieces_of(target)))[1])
            self.values = transformed(lambda own: (own - self.origin) / self.scale, work, target)

    @property
    def work(self) -> Work:
        return self.training.work

    @property
    def block_rows(self) -> int:
        """How many rows on disk a thread reads at a time, with all their columns."""
        return chunk_rows(18 * len(self.bins.counts) + 8 * self.width + 48, self.work)

    def over(self, codes: Array) -> "Ground":
        """For levels whose rows are places in these codes."""
        ground = copy(self)
        ground.bins = replace(self.bins, codes=codes)
        return ground

    def root(self, rows: Array | None = None, weights: Array | None = None) -> Level:
        """All rows in memory or these, with their own weights or these."""
        return self._level(slice(0, len(self.training)), rows, weights)

    def start(self, is_used: Any = None, weights: Any = None) -> Level | Pile:
        """The root, wherever the rows are. Both arguments have an entry for each training row."""

        def level_of(block: slice) -> Level:
            rows = None if is_used is None else np.flatnonzero(is_used[block])
            return self._level(
                block, rows, None if weights is None else weights[block][slice(None) if rows is None else rows]
            )

        def coded(block: slice) -> tuple[Array, Level]:
            level = level_of(block)
            return self.bins.codes_of(self.training.rows.take(block)).take(level.rows, axis=1), level

        if not self.on_disk:
            return level_of(slice(0, len(self.training)))
        pile = Pile(*coded(slice(0, 1)), self.work)
        for codes, level in in_turn(coded, list(blocks(len(self.training), self.block_rows)), self.work):
            pile.add(codes, level)
        return pile

    def _level(self, block: slice, rows: Array | None, weights: Array | None) -> Level:
        picked = slice(None) if rows is None else rows
        places = np.arange(block.stop - block.start, dtype=np.uint32) if rows is None else rows.astype(np.uint32)
        if weights is None:
            weights = np.ones(len(places) * self.spreads) if self.weights is None else self.weights[block][picked]
        labels, values = (each[block][picked] if len(each) else each for each in (self.labels, self.values))
        return Level(np.array([0, len(places)]), places, labels, values, weights, self.width)

    def router(self, splits: Splits) -> Router:
        missing = self.bins.counts if self.spreads else np.full(len(self.bins.counts), EVERY_BRANCH)
        return partial(splits.branches_taken, missing, self.work)


Chooser: TypeAlias = Callable[[Ground, Any], Splits]
"""Gets a `Level`, or if the ground is on disk, maybe the `Pile` of one node."""


@dataclass(frozen=True)
class Tree:
    """One tree, with the stats of each node's training rows."""

    nodes: Nodes
    stats: Array

    @cached_property
    def means(self) -> Array:
        """Each node's class shares, or its mean on the ground's scale."""
        return np.asarray(self.stats[:, 1:] / self.stats[:, :1])

    def pruned(self, is_cut: Array) -> "Tree":
        nodes, kept = self.nodes.pruned(is_cut)
        return Tree(nodes, self.stats[kept])


def shape_of(ground: Ground, trees: list[Tree]) -> Trees:
    """The mean of the trees."""
    nodes = Nodes.joined([tree.nodes for tree in trees])
    stats = np.concatenate([tree.stats[tree.nodes.leaves] for tree in trees])
    values = (stats[:, 1:] + stats[:, :1] * (ground.origin / ground.scale)) / stats[:, :1] * ground.scale
    rows = np.maximum(stats[:, 0] * ground.unit, 1e-300) if len(trees) == 1 or nodes.spreads else None
    return Trees(nodes, values, np.full(len(trees), 1 / len(trees)), ground.training.classes, rows=rows)


def best_features(scores: Array) -> Array:
    """Each node's first feature that ties for the best score, or -1 if none has a split."""
    best = scores.max(axis=1, keepdims=True)
    return np.where(best[:, 0] > -np.inf, (scores >= best - _TIE * np.abs(best)).argmax(axis=1), -1)


def by_best(judge: Judge) -> Chooser:
    """The chooser that takes the feature which the judge scores highest."""
    return partial(_by_best, judge)


def _by_best(judge: Judge, ground: Ground, level: Level | Pile) -> Splits:
    found = search(ground.bins, level, judge, ground.work)
    return splits_on(ground, level, found, best_features(found.scores))


def splits_on(ground: Ground, level: Level | Pile, found: Search, features: Array) -> Splits:
    """Split each node on its feature as the search says, or not at all where the feature is -1."""
    splits = features >= 0
    pairs = found.pairs[splits.nonzero()[0], features[splits]]
    branches, entries, starts = np.zeros((3, len(features)), np.int64)
    branches[splits], starts[splits] = found.verdicts.branches[pairs], found.offsets[pairs]
    entries[splits] = found.offsets[pairs + 1] - starts[splits]
    offsets = offsets_of(entries)
    picked = (starts - offsets[:-1]).repeat(entries) + np.arange(offsets[-1])
    chosen = Splits(features, branches, offsets, found.bins[picked], found.verdicts.routes[picked], NO_ROWS)
    return chosen if isinstance(level, Pile) else chosen._replace(taken=ground.router(chosen)(ground.bins.codes, level))


class _Run(NamedTuple):
    """Neighbouring nodes of one depth that are still to be split."""

    depth: int
    ground: Ground
    level: Level | Pile
    weights: Array  # of each node


def grow(
    ground: Ground,
    choose: Chooser,
    root: Level | Pile | None = None,
    *,
    max_depth: int = MAX_DEPTH,
    least_split: float = 0,
    whole_levels: bool = False,
) -> Tree:
    """A node is split if its targets differ, it has the weight `least_split`, and the chooser finds a way.

    A level too large for memory is grown in runs of nodes, each to its leaves before the next, which gives the same
    tree. A chooser that draws random numbers needs `whole_levels`.
    """
    work, level = ground.work, root or ground.start()
    top = _totals(level, work)
    grows = top.is_mixed & (top.stats[:, 0] >= least_split - _TIE)
    waiting = [_Run(0, ground, level, top.stats[:, 0])] if grows[0] else []
    del root, level  # a pile's file goes as soon as it is divided
    layers: list[list[tuple[Splits, Array, Array]]] = [[] for _ in range(max_depth)]
    tree_bytes = 0
    while waiting:
        run = _loaded(waiting.pop())
        if not whole_levels and len(narrower := _narrowed(run)) > 1:
            waiting += reversed(narrower)
            continue
        splits = choose(run.ground, run.level)
        kept, firsts = splits.shortened(ground.bins.is_category), offsets_of(splits.branches)
        tree_bytes += int(firsts[-1]) * (200 + 32 * ground.width) + 40 * len(kept.bins)
        work.need(tree_bytes, "lower params.max_depth")
        children = _children(run, splits, firsts)
        goes_on = children.is_mixed & (children.stats[:, 0] >= least_split - _TIE) & (children.counts > 1)
        goes_on &= run.depth + 1 < max_depth
        layers[run.depth].append((kept, children.stats, goes_on))
        if goes_on.any():
            waiting += reversed(_below(run, splits, firsts, children, goes_on))
    steps = list(chain.from_iterable(layers))
    chosen, stats = [step[0] for step in steps], np.concatenate([top.stats, *(step[1] for step in steps)])
    branches = np.zeros(len(stats), np.int32)
    if steps:
        branches[np.concatenate([grows, *(step[2] for step in steps)])] = np.concatenate([s.branches for s in chosen])
    return Tree(nodes_of(ground.bins, chosen, branches, stats[:, 0], ground.spreads), stats)


def _totals(root: Level | Pile, work: Work) -> Children:
    def one_branch(_: Any, level: Level) -> Array:
        return np.zeros(len(level.rows), np.uint16)

    if isinstance(root, Pile):
        return root.children(one_branch, 1, spreads=False)
    return children_of(root, one_branch(None, root), np.array([0, 1]), work)


def _loaded(run: _Run) -> _Run:
    if not isinstance(run.level, Pile) or not run.level.fits:
        return run
    codes, level = run.level.loaded()
    return run._replace(ground=run.ground.over(codes), level=level)


def _narrowed(run: _Run) -> list[_Run]:
    """Runs whose searches fit. One keeps 8 bytes for each filled bin, and 100 for each node and feature."""
    level, counts, most = run.level, run.ground.bins.counts, run.ground.work.free_bytes // _SEARCH_SHARE
    if isinstance(level, Pile) or len(counts) * (8 * len(level.rows) + 100 * level.node_count) <= most:
        return [run]
    sizes = 8 * np.minimum(np.diff(level.offsets) * len(counts), (counts + 1).sum()) + 100 * len(counts)
    return [run._replace(level=some_nodes(level, own), weights=run.weights[own]) for own in runs_of(sizes, most)]


def _children(run: _Run, splits: Splits, firsts: Array) -> Children:
    _, ground, level, weights = run
    if not isinstance(level, Pile):
        children = children_of(level, splits.taken, firsts, ground.work)
    elif splits.branches[0]:
        children = level.children(ground.router(splits), splits.branches[0], ground.spreads)
    else:
        children = Children(np.empty((0, level.width)), np.empty(0, np.int64), np.empty(0, bool), np.empty(0))
    if ground.spreads:  # make up for the parts of rows that were too small to follow
        children.stats[:] *= (weights.repeat(splits.branches) * children.shares / children.stats[:, 0])[:, None]
    return children


def _below(run: _Run, splits: Splits, firsts: Array, children: Children, goes_on: Array) -> list[_Run]:
    (depth, ground, level, _), weights = run, children.stats[goes_on, 0]
    if isinstance(level, Pile):
        piles = level.divided(ground.router(splits), children, goes_on)
        return [_Run(depth + 1, ground, pile, weights[nodes]) for nodes, pile in piles]
    below = descend(level, splits.taken, firsts, children, goes_on, ground.work)
    return [_Run(depth + 1, ground, below, weights)]
