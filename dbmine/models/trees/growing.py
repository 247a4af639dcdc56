"""Growing a tree level by level. The methods differ only in how they choose the splits of a level."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from dbmine.models.shape import Training
from dbmine.models.trees.bins import Bins, bin_rows
from dbmine.models.trees.histograms import Judge, Search, search
from dbmine.models.trees.level import EVERY_BRANCH, Level, children_of, descend, node_ranges
from dbmine.models.trees.nodes import MAX_DEPTH, OBLIQUE, SPREAD, Nodes
from dbmine.models.trees.shape import Trees
from dbmine.runtime import Array, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel

EXACT_ROWS = 20_000

_TIE = 1e-9


class Ground:
    """What all the trees of one model grow from. Weights are scaled to a mean of 1, so that they count like rows.

    If the trees `spread` rows with missing values over all branches, a NULL category is missing too.
    """

    def __init__(
        self, training: Training, max_bins: int | None = None, *, spreads: bool = False, tails: bool = True
    ) -> None:
        self.training, self.spreads = training, spreads
        self.width = 1 + (training.classes or 1)
        default_bins = EXACT_ROWS if len(training) <= EXACT_ROWS else 1024 if len(training) <= 200_000 else 255
        default_bins = min(default_bins, 256_000 // self.width)
        self.bins = bin_rows(training, max_bins or default_bins, null_is_level=not spreads, tails=tails)
        self.unit = 1.0 if training.weights is None else float(training.weights.mean())
        self.weights = None if training.weights is None else np.maximum(training.weights / self.unit, 1e-100)
        self.origin, self.scale = 0.0, 1.0
        if training.classes:
            self.labels, self.values = training.target.astype(np.uint16), np.empty(0)
        else:  # an actual value and a power of two lose no digits
            self.origin = float(np.quantile(training.target, 0.5, method="lower"))
            self.scale = 2.0 ** int(np.frexp(np.abs(training.target - self.origin).max())[1])
            self.labels, self.values = np.empty(0, np.uint16), (training.target - self.origin) / self.scale

    @property
    def work(self) -> Work:
        return self.training.work

    def root(self, rows: Array | None = None, weights: Array | None = None) -> Level:
        """All rows or these, with their own weights or these."""
        picked = slice(None) if rows is None else rows
        places = np.arange(len(self.training), dtype=np.uint32) if rows is None else rows.astype(np.uint32)
        if weights is None:
            weights = np.ones(len(places) * self.spreads) if self.weights is None else self.weights[picked]
        labels, values = (each[picked] if len(each) else each for each in (self.labels, self.values))
        return Level(np.array([0, len(places)]), places, labels, values, weights, self.width)


@dataclass(frozen=True)
class Splits:
    """What a level's nodes split on. A node that stays a leaf has no branches and no entries."""

    features: Array
    branches: Array
    entries: Array  # how many of `bins` and `routes` each node has
    bins: Array
    routes: Array
    taken: Array  # each row's branch
    slants: list[tuple[Array, Array, float]] = field(
        default_factory=list
    )  # each oblique split's terms, weights and cut


Chooser: TypeAlias = Callable[[Ground, Level], Splits]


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


def _by_best(judge: Judge, ground: Ground, level: Level) -> Splits:
    found = search(ground.bins, level, judge, ground.work)
    return splits_on(ground, level, found, best_features(found.scores))


def splits_on(ground: Ground, level: Level, found: Search, features: Array) -> Splits:
    """Split each node on its feature as the search says, or not at all where the feature is -1."""
    splits = features >= 0
    pairs = found.pairs[splits.nonzero()[0], features[splits]]
    branches, entries, starts = np.zeros((3, len(features)), np.int64)
    branches[splits], starts[splits] = found.verdicts.branches[pairs], found.offsets[pairs]
    entries[splits] = found.offsets[pairs + 1] - starts[splits]
    offsets = offsets_of(entries)
    picked = (starts - offsets[:-1]).repeat(entries) + np.arange(offsets[-1])
    bins, routes = found.bins[picked], found.verdicts.routes[picked]
    taken, codes = np.zeros(len(level.rows), np.uint16), ground.bins.codes
    missing = ground.bins.counts if ground.spreads else np.full(len(codes), EVERY_BRANCH)
    arguments = codes, missing, level.offsets, level.rows, features, offsets, bins, routes, taken
    ground.work.map(lambda nodes: _route(*arguments, *nodes), node_ranges(level))
    return Splits(features, branches, entries, bins, routes, taken)


def grow(
    ground: Ground, choose: Chooser, root: Level | None = None, *, max_depth: int = MAX_DEPTH, least_split: float = 0
) -> Tree:
    """A node is split if its targets differ, it has the weight `least_split`, and the chooser finds a way."""
    level, work = root or ground.root(), ground.work
    children = children_of(level, np.zeros(len(level.rows), np.uint16), np.array([0, 1]), work)
    stats, branches, chosen = [children.stats], [], []
    goes_on = children.is_mixed & (children.stats[:, 0] >= least_split - _TIE)
    while goes_on.any():
        splits = choose(ground, level)
        firsts = offsets_of(splits.branches)
        branches.append(np.zeros(len(goes_on), np.int32))
        branches[-1][goes_on] = splits.branches
        chosen.append(replace(splits, taken=np.empty(0)))
        children = children_of(level, splits.taken, firsts, work)
        if ground.spreads:  # make up for the parts of rows that were too small to follow
            due = stats[-1][goes_on, 0].repeat(splits.branches) * children.shares
            children.stats[:] *= (due / children.stats[:, 0])[:, None]
        stats.append(children.stats)
        goes_on = children.is_mixed & (children.stats[:, 0] >= least_split - _TIE) & (len(chosen) < max_depth)
        goes_on &= children.counts > 1
        if goes_on.any():
            level = descend(level, splits.taken, firsts, children, goes_on, work)
    all_stats = np.concatenate(stats)
    all_branches = np.concatenate([*branches, np.zeros(len(goes_on), np.int32)])
    return Tree(_nodes(ground.bins, chosen, all_branches, all_stats[:, 0], ground.spreads), all_stats)


def _nodes(bins: Bins, chosen: list[Splits], branches: Array, weights: Array, spreads: bool) -> Nodes:
    """Turn each split's routes for bins into cuts or lists of levels."""

    def joined(name: str) -> Array:
        return np.concatenate([np.empty(0, np.int64), *(getattr(each, name) for each in chosen)])

    is_split, codes, routes = joined("branches") > 0, joined("bins"), joined("routes")
    features, widths = joined("features")[is_split], branches[branches > 0]
    owners = np.arange(len(features)).repeat(joined("entries")[is_split])
    is_missing, is_category = codes == bins.counts[features][owners], bins.is_category[features][owners]
    otherwise = np.full(len(features), SPREAD)
    if not spreads:  # the heaviest branch, unless training showed where missing values belong
        firsts = offsets_of(widths)[:-1]
        otherwise = np.lexsort((-weights[1:].round(9), np.arange(len(widths)).repeat(widths)))[firsts] - firsts
        otherwise[owners[is_missing]] = routes[is_missing]
    is_listed = is_category & ~is_missing & (routes != otherwise[owners])
    rises = np.flatnonzero((routes[1:] > routes[:-1]) & (owners[1:] == owners[:-1]) & ~is_category[1:])
    cuts = bins.cuts_between(features[owners[rises]], codes[rises], codes[rises + 1])
    terms, coefficients, term_counts = np.empty(0, np.int64), np.empty(0), np.zeros(len(features), np.int64)
    if slants := [slant for each in chosen for slant in each.slants]:
        oblique = np.flatnonzero(features == OBLIQUE)
        terms, coefficients = (np.concatenate([slant[at] for slant in slants]) for at in (0, 1))
        term_counts[oblique] = [len(slant[0]) for slant in slants]
        cuts = np.insert(cuts, owners[rises].searchsorted(oblique), [slant[2] for slant in slants])
    level_counts = np.bincount(owners[is_listed], minlength=len(features))
    described = features, otherwise, level_counts, term_counts, cuts, codes[is_listed], routes[is_listed]
    return Nodes(np.array([len(branches)]), branches, *described, terms, coefficients)


@kernel
def _route(
    codes: Array,
    missing: Array,
    starts: Array,
    rows: Array,
    features: Array,
    offsets: Array,
    bins: Array,
    routes: Array,
    taken: Array,
    first_node: int,
    end_node: int,
) -> None:
    route_of = np.empty(EVERY_BRANCH + 1, np.uint16)
    for node in range(first_node, end_node):
        if features[node] >= 0:
            feature = np.uint64(features[node])
            for entry in range(offsets[node], offsets[node + 1]):
                route_of[bins[entry]] = routes[entry]
            route_of[missing[feature]] = EVERY_BRANCH
            for at in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                taken[at] = route_of[codes[feature, rows[at]]]
