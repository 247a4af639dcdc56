"""The items that rules suggest for each basket."""

from typing import NamedTuple

import numpy as np

from dbmine.patterns.baskets import Baskets
from dbmine.patterns.lists import distinct, gathered, lengths, owners, sort_keys
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.kernel import kernel

_PLACES_AT_ONCE = 1 << 15


class _Offers(NamedTuple):
    """Each item of each consequent, best first, filed under its antecedent's rarest item."""

    items: Array
    offsets: Array
    antecedents: Array
    file_offsets: Array
    files: Array  # the last file is for empty antecedents


def recommendations(
    baskets: Baskets, antecedents: Lists, consequents: Lists, confidences: Array, lifts: Array, top: int, work: Work
) -> tuple[Array, Array, Array]:
    """The basket, item and rule of each recommendation."""
    rules, items = owners(consequents), consequents.values
    keys = [key[rules] for key in (-confidences, -lifts, lengths(antecedents))]
    order = np.lexsort([*keys, items, *(key[rules] for key in sort_keys(antecedents))][::-1])
    rules, items = rules[order], items[order]
    sides = antecedents.take(rules)
    files = gathered(
        _rarest(antecedents, baskets)[rules], np.arange(len(rules), dtype=np.int32), baskets.item_count + 1
    )
    offers = _Offers(items, sides.offsets, sides.values, files.offsets, files.values)
    top = max(1, min(top, len(distinct(items))))
    step = max(1, _PLACES_AT_ONCE // top)
    found: list[int] = []

    def choose(first: int) -> tuple[Array, Array]:
        chosen = np.full((min(step, len(baskets) - first), top), len(rules), np.int32)
        marks = np.zeros(baskets.item_count, bool)
        _choose(offers, baskets.sets.offsets[first:], baskets.sets.values, marks, chosen, work.stop)
        rows, places = (chosen < len(rules)).nonzero()
        found.append(len(rows))
        work.need_rows(sum(found), "lower top")
        work.need(80 * sum(found), "lower top")
        work.progress(first, len(baskets), "baskets")
        return rows + first, chosen[rows, places]

    rows, chosen = map(np.concatenate, zip(*work.map(choose, range(0, len(baskets), step)), strict=True))
    return rows, items[chosen], rules[chosen]


def _rarest(sets: Lists, baskets: Baskets) -> Array:
    rarest, filled = np.full(len(sets), baskets.item_count), np.flatnonzero(lengths(sets))
    keys = baskets.counts[sets.values] << 32 | sets.values
    rarest[filled] = np.minimum.reduceat(keys, sets.offsets[filled]) & 0xFFFFFFFF
    return rarest


@kernel
def _choose(offers: _Offers, offsets: Array, sets: Array, marks: Array, chosen: Array, stop: Array) -> None:
    """Each row of `chosen` keeps a basket's best offers in order, one for each item."""
    items, side_offsets, antecedents, file_offsets, files = offers
    last = chosen.shape[1] - 1
    for basket in range(len(chosen)):
        if stop[0]:
            return
        first, end = offsets[basket], offsets[basket + 1]
        for at in range(first, end):
            marks[sets[at]] = True
        for at in range(first, end + 1):
            file = sets[at] if at < end else len(marks)
            for entry in range(file_offsets[file], file_offsets[file + 1]):
                offer = files[entry]
                if offer > chosen[basket, last]:
                    break
                applies = not marks[items[offer]]
                for member in range(side_offsets[offer], side_offsets[offer + 1]):
                    applies &= marks[antecedents[member]]
                if not applies:
                    continue
                place = 0
                while place < last and chosen[basket, place] < len(items):
                    if items[chosen[basket, place]] == items[offer]:
                        break
                    place += 1
                if chosen[basket, place] > offer:
                    while place > 0 and chosen[basket, place - 1] > offer:
                        chosen[basket, place] = chosen[basket, place - 1]
                        place -= 1
                    chosen[basket, place] = offer
        for at in range(first, end):
            marks[sets[at]] = False
