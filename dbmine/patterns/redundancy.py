"""Dropping the rules that a shorter or more general rule makes redundant."""

import numpy as np

from dbmine.patterns.lists import as_sets, gathered, lengths, owners, shares, sort_keys
from dbmine.patterns.measures import Rules
from dbmine.patterns.mining import Census
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.kernel import kernel


def without_redundant(rules: Rules, baskets: Census, work: Work) -> Rules:
    """A rule goes if another with its consequent is as confident, and asks only for what its antecedent implies."""
    if len(rules) == 0:
        return rules
    implied = antecedents = rules.antecedents
    if len(baskets.ancestors.values):
        above = baskets.ancestors.take(antecedents.values)
        work.need(40 * (len(antecedents.values) + len(above.values)), "set max_size")
        rows = owners(antecedents)
        rows, items = np.concatenate([rows, rows[owners(above)]]), np.concatenate([antecedents.values, above.values])
        implied = as_sets(rows, items, len(rules))
    consequents = sort_keys(rules.consequents)
    order = np.lexsort([lengths(implied), *consequents]).astype(np.int32)
    changes = np.any([key[order[1:]] != key[order[:-1]] for key in consequents], axis=0)
    groups = gathered(np.append(0, changes.cumsum()), order, int(changes.sum()) + 1)
    confidences, earlier = rules.counts[0] / rules.counts[1], np.full(len(rules), -2, np.int32)

    def sift(bounds: tuple[int, int]) -> None:
        own = Lists(groups.offsets[bounds[0] : bounds[1] + 1], groups.values)
        marks, latest = np.full(baskets.item_count, -1, np.int32), np.full(baskets.item_count, -1, np.int32)
        sides = antecedents.offsets, antecedents.values, implied.offsets, implied.values
        _sift(own.offsets, own.values, *sides, confidences, baskets.counts, marks, latest, earlier, work.stop)

    work.map(sift, shares(groups.offsets, work))
    work.check()
    return rules.take(np.flatnonzero(earlier > -2))


@kernel
def _sift(
    group_offsets: Array,
    groups: Array,
    offsets: Array,
    items: Array,
    implied_offsets: Array,
    implied: Array,
    confidences: Array,
    item_counts: Array,
    marks: Array,
    latest: Array,
    earlier: Array,
    stop: Array,
) -> None:
    """Each consequent's rules come most general first, and need comparing only with those that were kept.

    A kept rule joins a chain under its rarest item: `latest` has the head, `earlier` the links.
    """
    for group in range(len(group_offsets) - 1):
        rules = groups[group_offsets[group] : group_offsets[group + 1]]
        for rule in rules:
            if stop[0]:
                return
            for at in range(implied_offsets[rule], implied_offsets[rule + 1]):
                marks[implied[at]] = rule
            is_redundant = False
            for at in range(implied_offsets[rule], implied_offsets[rule + 1]):
                other = latest[implied[at]]
                while other >= 0 and not is_redundant:
                    if confidences[other] >= confidences[rule]:
                        place = offsets[other]
                        while place < offsets[other + 1] and marks[items[place]] == rule:
                            place += 1
                        is_redundant = place == offsets[other + 1]
                    other = earlier[other]
            if not is_redundant:
                rarest = items[offsets[rule]]
                for at in range(offsets[rule], offsets[rule + 1]):
                    if item_counts[items[at]] < item_counts[rarest]:
                        rarest = items[at]
                earlier[rule], latest[rarest] = latest[rarest], rule
        for rule in rules:
            for at in range(offsets[rule], offsets[rule + 1]):
                latest[items[at]] = -1
