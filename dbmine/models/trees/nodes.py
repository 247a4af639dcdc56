"""The splits of one or more trees, in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from dbmine.features.encoding import Encoding
from dbmine.models.stored import Stored
from dbmine.runtime import Array
from dbmine.runtime.arrays import offsets_of

OBLIQUE = -1
"""In place of a feature: the split is on a weighted sum of features."""

SPREAD = -1
"""In place of a branch: the row goes down all of them, each with its share of the training rows."""

MAX_DEPTH = 64

_no_integers = partial(np.empty, 0, np.int32)
_no_floats = partial(np.empty, 0, np.float64)


@dataclass(frozen=True)
class Nodes:
    """Tree after tree, each level by level. A node with branches is a split, and any other a leaf.

    A split on a number has a cut between each two branches, and a value at most the cut takes the earlier one. A split
    on a category lists levels and their routes. A missing value, or a level that is not listed, takes `otherwise`.
    """

    sizes: Array  # for each tree
    branches: Array  # for each node
    features: Array  # for each split, as are the next three
    otherwise: Array
    level_counts: Array
    term_counts: Array
    cuts: Array = field(default_factory=_no_floats)
    levels: Array = field(default_factory=_no_integers)
    routes: Array = field(default_factory=_no_integers)
    terms: Array = field(default_factory=_no_integers)
    coefficients: Array = field(default_factory=_no_floats)

    @classmethod
    def joined(cls, parts: Sequence["Nodes"]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def __len__(self) -> int:
        return len(self.branches)

    @cached_property
    def roots(self) -> Array:
        return offsets_of(self.sizes)[:-1]

    @cached_property
    def splits(self) -> Array:
        return np.flatnonzero(self.branches)

    @cached_property
    def leaves(self) -> Array:
        return np.flatnonzero(self.branches == 0)

    @cached_property
    def places(self) -> Array:
        """Each node's place among the splits, or among the leaves."""
        places = np.empty(len(self), np.int64)
        places[self.splits], places[self.leaves] = np.arange(len(self.splits)), np.arange(len(self.leaves))
        return places

    @cached_property
    def firsts(self) -> Array:
        """Each node's first child."""
        return np.asarray(offsets_of(self.branches)[:-1] + np.repeat(np.arange(len(self.sizes)) + 1, self.sizes))

    @cached_property
    def parents(self) -> Array:
        """-1 for a root."""
        parents = np.full(len(self), -1)
        parents[np.delete(np.arange(len(self)), self.roots)] = np.repeat(np.arange(len(self)), self.branches)
        return parents

    @cached_property
    def layers(self) -> list[Array]:
        """The nodes at each depth."""
        layers = [self.roots]
        while len(layers) <= MAX_DEPTH + 1 and (counts := self.branches[layers[-1]]).any():
            offsets = offsets_of(counts)
            layers.append(np.repeat(self.firsts[layers[-1]] - offsets[:-1], counts) + np.arange(offsets[-1]))
        return layers

    @cached_property
    def spreads(self) -> bool:
        return bool((self.otherwise == SPREAD).any())

    @cached_property
    def cut_counts(self) -> Array:
        return np.where(self.level_counts > 0, 0, self.branches[self.splits] - 1)

    @cached_property
    def starts(self) -> Array:
        """Three rows: where each split's cuts, levels and terms start."""
        return np.stack([offsets_of(counts) for counts in (self.cut_counts, self.level_counts, self.term_counts)])

    def totals(self, per_leaf: Array) -> Array:
        """For each node, the sum over the leaves below it."""
        totals = np.zeros((len(self), *per_leaf.shape[1:]))
        totals[self.leaves] = per_leaf
        for layer in self.layers[:0:-1]:
            np.add.at(totals, self.parents[layer], totals[layer])
        return totals

    def pruned(self, is_cut: Array) -> tuple["Nodes", Array]:
        """One tree with the nodes of `is_cut` as leaves, and which nodes are left."""
        is_left = np.ones(len(self), bool)
        for layer in self.layers[1:]:
            is_left[layer] = is_left[self.parents[layer]] & ~is_cut[self.parents[layer]]
        kept = (is_left & ~is_cut)[self.splits]
        cuts, levels, terms = (np.repeat(kept, each) for each in (self.cut_counts, self.level_counts, self.term_counts))
        return Nodes(
            np.array([is_left.sum()]),
            np.where(is_cut, 0, self.branches)[is_left],
            self.features[kept],
            self.otherwise[kept],
            self.level_counts[kept],
            self.term_counts[kept],
            self.cuts[cuts],
            self.levels[levels],
            self.routes[levels],
            self.terms[terms],
            self.coefficients[terms],
        ), np.flatnonzero(is_left)

    def fields(self) -> dict[str, Any]:
        return {each.name: np.ascontiguousarray(getattr(self, each.name)) for each in fields(self)}

    @classmethod
    def load(cls, stored: Stored, encoding: Encoding) -> Self:
        sizes = stored.integers("sizes", None, least=1)
        branches = stored.integers("branches", int(sizes.sum()))
        widths, feature_count = branches[branches > 0], len(encoding.features)
        level_counts, term_counts = (stored.integers(key, len(widths)) for key in ("level_counts", "term_counts"))
        level_total, term_total = int(level_counts.sum()), int(term_counts.sum())
        cuts = stored.floats("cuts", int((widths - 1)[level_counts == 0].sum()), gaps=True)
        nodes = cls(
            sizes,
            branches,
            stored.integers("features", len(widths), least=OBLIQUE, below=feature_count),
            stored.integers("otherwise", len(widths), least=SPREAD),
            level_counts,
            term_counts,
            np.where(np.isnan(cuts), np.inf, cuts),
            stored.integers("levels", level_total),
            stored.integers("routes", level_total),
            stored.integers("terms", term_total, below=feature_count),
            stored.floats("coefficients", term_total),
        )
        nodes._check_links(stored)
        nodes._check_splits(stored, encoding)
        return nodes

    def _check_links(self, stored: Stored) -> None:
        stored.require(len(self.sizes) > 0, "sizes")
        are_whole = np.add.reduceat(self.branches.astype(np.int64), self.roots) == self.sizes - 1
        stored.require(are_whole.all() and (self.branches != 1).all(), "branches")
        stored.require((self.parents < np.arange(len(self))).all() and len(self.layers) <= MAX_DEPTH + 1, "branches")

    def _check_splits(self, stored: Stored, encoding: Encoding) -> None:
        widths = self.branches[self.splits]
        known = np.array([*(len(each.levels) * each.is_category for each in encoding.features), 0])
        is_category = np.array([*(each.is_category for each in encoding.features), False])
        is_oblique = self.features == OBLIQUE
        stored.require((self.otherwise < widths).all(), "otherwise")
        stored.require(((self.level_counts > 0) == is_category[self.features]).all(), "level_counts")
        stored.require(((self.term_counts > 0) == is_oblique).all() and (widths[is_oblique] == 2).all(), "term_counts")
        stored.require(not is_category[self.terms].any(), "terms")
        stored.require((self.levels < np.repeat(known[self.features], self.level_counts)).all(), "levels")
        stored.require((self.routes < np.repeat(widths, self.level_counts)).all(), "routes")
        stored.require(_rise(self.levels, self.level_counts), "levels")
        stored.require(_rise(self.cuts, self.cut_counts), "cuts")


def _rise(values: Array, counts: Array) -> bool:
    """Whether each run of values rises."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return bool(((values[1:] > values[:-1]) | (owners[1:] != owners[:-1])).all())
