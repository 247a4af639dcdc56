"""Minimal decision rules. A rule is a row and some of its attributes; rows are held as bits, 64 to a word."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dbmine.rough.bitsets import ALL, NONE, ONE, as_lists, pack_rows, simplified
from dbmine.rough.comparisons import Comparisons
from dbmine.rough.covers import minimal_covers
from dbmine.rough.pairs import Pairs
from dbmine.rough.table import DecisionTable
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.arrays import offsets_of
from dbmine.runtime.kernel import kernel, trailing_zeros

TOO_MANY = "use kind := 'cover' or a higher min_matches"
_ROWS_A_ROUND = 64


@dataclass(frozen=True)
class Rules:
    rows: Array  # a row that has the rule's values and decision
    attributes: Lists
    matches: Array
    correct: Array  # the matches that have the rule's decision

    def take(self, kept: Array) -> "Rules":
        return Rules(self.rows[kept], self.attributes.take(kept), self.matches[kept], self.correct[kept])


def joined(parts: list[Rules]) -> Rules:
    sizes = np.concatenate([np.diff(part.attributes.offsets) for part in parts])
    return Rules(
        np.concatenate([part.rows for part in parts]),
        Lists(offsets_of(sizes), np.concatenate([part.attributes.values for part in parts])),
        np.concatenate([part.matches for part in parts]),
        np.concatenate([part.correct for part in parts]),
    )


def all_rules(table: DecisionTable, min_matches: int, work: Work) -> Iterator[Rules]:
    """Every row's minimal rules, each once."""
    confused = Pairs.of(table, work).alike_in(range(table.attribute_count), work)
    conflicts = np.bincount(confused.rows, confused.side_sizes[confused.sides() ^ 1], len(table)).astype(np.int64)
    # A row that a rule matches has that rule too just if it shares the decision and the number of conflicts.
    kinds = conflicts * (int(table.decisions[-1]) + 1) + table.decisions
    comparisons = Comparisons(table, work)
    repeated = table.values.repeat(np.minimum(table.counts, min_matches), axis=1)  # a bit for each match that counts

    def rules_of(row: int, sizes: list[tuple[int, int]]) -> list[Rules]:
        others = np.flatnonzero(table.decisions != table.decisions[row])
        pairs = Pairs(table, np.append(row, others).astype(np.uint32), np.array([0, 1, 1 + len(others)]))
        sets = simplified(comparisons.compare(pairs, 0, 1, len(others)), work.stop)
        own = table.values[:, row : row + 1]
        equal = pack_rows(table.values == own)
        support = (equal, 0) if table.counts[row] >= min_matches else (pack_rows(repeated == own), min_matches)
        found = []
        for attributes in minimal_covers(sets, work, as_lists, support=support, alone=True):
            matches, correct = np.zeros((2, len(attributes)), np.int64)
            rows = equal, kinds, table.decisions, table.counts
            _measure_own(row, attributes.offsets, attributes.values, *rows, matches, correct)
            kept = np.flatnonzero(matches >= min_matches)
            found.append(Rules(np.full(len(matches), row), attributes, matches, correct).take(kept))
            sizes.append((len(kept), found[-1].attributes.values.nbytes))
            count, size = map(sum, zip(*sizes, strict=True))
            work.need_rows(count, TOO_MANY)
            work.need(64 * count + 32 * size, TOO_MANY)  # with room for the conditions' text
        return found

    for start in range(0, len(table), _ROWS_A_ROUND):
        work.progress(start, len(table), "distinct rows")
        found = work.map(partial(rules_of, sizes=[]), range(start, min(start + _ROWS_A_ROUND, len(table))))
        if parts := [rules for own in found for rules in own]:
            yield joined(parts)


@kernel
def _measure_own(
    row: int,
    offsets: Array,
    attributes: Array,
    equal: Array,
    kinds: Array,
    decisions: Array,
    counts: Array,
    matches: Array,
    correct: Array,
) -> None:
    """Count the matches of a row's rules, but leave 0 for those that an earlier row has."""
    for rule in range(len(matches)):
        is_repeat = False
        for word in range(equal.shape[1]):
            bits: Any = ALL >> np.uint64(max(0, 64 * word + 64 - len(counts)))
            for index in range(offsets[rule], offsets[rule + 1]):
                bits &= equal[attributes[index], word]
            while bits != NONE and not is_repeat:
                other = 64 * word + trailing_zeros(bits)
                bits &= bits - ONE
                is_repeat = other < row and kinds[other] == kinds[row]
                matches[rule] += counts[other]
                correct[rule] += counts[other] * (decisions[other] == decisions[row])
            if is_repeat:
                matches[rule] = 0
                break
