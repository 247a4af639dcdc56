"""The splits of a level over bins: sending rows along them, and writing them over the features' own values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dbmine.models.trees.bins import Bins
from dbmine.models.trees.level import EVERY_BRANCH, Level, node_ranges
from dbmine.models.trees.nodes import OBLIQUE, SPREAD, Nodes
from dbmine.runtime import Array, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel

NO_ROWS = np.empty(0, np.uint16)

_FEW_ENTRIES = 2000


class Splits(NamedTuple):
    """What a level's nodes split on. A node that stays a leaf has no branches and no entries."""

    features: Array
    branches: Array
    offsets: Array  # of each node's entries in `bins` and `routes`
    bins: Array
    routes: Array
    taken: Array  # each row's branch, if the rows are in memory
    slants: Sequence[tuple[Array, Array, float]] = ()  # each oblique split's terms, weights and cut

    @property
    def entries(self) -> Array:
        return np.asarray(self.offsets[1:] - self.offsets[:-1])

    def branches_taken(self, missing: Array, work: Work, codes: Array, level: Level) -> Array:
        """A row takes every branch where its feature has the code in `missing`."""
        taken, offsets = np.zeros(len(level.rows), np.uint16), self.offsets
        arguments = codes, missing, level.offsets, level.rows, self.features, offsets, self.bins, self.routes, taken
        work.map(lambda nodes: _route(*arguments, *nodes), node_ranges(level))
        return taken

    def shortened(self, is_category: Array) -> "Splits":
        """Only what `nodes_of` needs: of a number's entries, the last and those on either side of a cut."""
        if len(self.bins) <= _FEW_ENTRIES:
            return self._replace(taken=NO_ROWS)
        is_kept, offsets = is_category[self.features].repeat(self.entries), self.offsets
        changes = np.flatnonzero(self.routes[1:] != self.routes[:-1])
        is_kept[changes] = is_kept[changes + 1] = is_kept[offsets[1:] - 1] = True
        kept = np.flatnonzero(is_kept)
        return self._replace(
            offsets=kept.searchsorted(offsets), bins=self.bins[kept], routes=self.routes[kept], taken=NO_ROWS
        )


def nodes_of(bins: Bins, chosen: list[Splits], branches: Array, weights: Array, spreads: bool) -> Nodes:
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
