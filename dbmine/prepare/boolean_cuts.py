"""Boolean discretization: few cuts that keep apart all rows of different classes, by Nguyen's MD heuristic.

A block is a set of rows that no cut has told apart yet, and a cell is a block's rows of one class. The pairs that a cut
would separate follow from the sizes of these, so a round is one pass over each column and no pair is ever listed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dbmine.prepare.cuts import between
from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import kernel

# Past either of these, a round takes several cuts, so that the rounds grow with the logarithm of the cuts.
_SINGLE_CUTS = 64
_SINGLE_CELLS = 4_000_000
_CELLS_FOR_THREADS = 200_000


@dataclass(frozen=True)
class _Sorted:
    """Rows in the order of a column, and the place of each one's value among the column's distinct values."""

    rows: Array
    ranks: Array

    def split(self, parts: Array, cuts: Array) -> Array:
        """`parts`, numbered anew after cutting above each of these rising ranks."""
        return _split(parts, self.rows, self.ranks, cuts, np.full(len(parts), -1, np.int32), np.zeros_like(parts))

    def only(self, is_kept: Array) -> "_Sorted":
        kept = is_kept[self.rows]
        return _Sorted((np.cumsum(is_kept, dtype=np.int32) - 1)[self.rows[kept]], self.ranks[kept])


def boolean_cuts(columns: Sequence[Array], classes: Array, work: Work, apart: Array | None = None) -> list[Array]:
    """Rising cuts for each float64 column, none of which could be dropped. Rows with a negative class do not count.

    Any two rows that differ in class and in some column end up in different bins of some column. NaN is a bin of its
    own. Rows with different codes in `apart`, say because their categories differ, need no cut between them.
    """
    known = np.flatnonzero(classes >= 0)
    if len(known) == 0 or not columns:
        return [np.empty(0) for _ in columns]
    work.need(len(known) * (28 * len(columns) + 64))
    ordered, values = zip(*work.map(lambda column: _sort(column[known]), columns), strict=True)
    blocks = np.zeros(len(known), np.int32) if apart is None else _numbered(apart[known])
    for column, distinct in zip(ordered, values, strict=True):
        blocks = column.split(blocks, np.flatnonzero(np.isnan(distinct)) - 1)
    finest = blocks
    for column, distinct in zip(ordered, values, strict=True):
        finest = column.split(finest, np.arange(len(distinct)))
    classes = _consistent(classes[known], finest)
    cuts = _needed(ordered, _greedy(ordered, blocks, _paired(blocks, classes), work), blocks, classes, work)
    return [between(distinct[ranks], distinct[ranks + 1]) for distinct, ranks in zip(values, cuts, strict=True)]


def _sort(values: Array) -> tuple[_Sorted, Array]:
    rows = np.argsort(values).astype(np.int32)
    rising = values[rows]
    is_new = np.append(True, (rising[1:] != rising[:-1]) & ~np.isnan(rising[:-1]))
    return _Sorted(rows, np.cumsum(is_new, dtype=np.int32) - 1), rising[is_new]


def _numbered(keys: Array) -> Array:
    return np.unique(keys, return_inverse=True)[1].astype(np.int32)


def _paired(first: Array, second: Array) -> Array:
    return _numbered(first.astype(np.int64) << 32 | second)


def _consistent(classes: Array, alike: Array) -> Array:
    """Rows that are alike but of several classes must be told from all others, as if they had a class of their own."""
    one_class = np.zeros(len(alike), classes.dtype)
    one_class[alike] = classes
    is_mixed = np.zeros(len(alike), bool)
    is_mixed[alike[one_class[alike] != classes]] = True
    return np.where(is_mixed[alike], alike + int(classes.max()) + 1, classes).astype(np.int32)


def _greedy(columns: Sequence[_Sorted], blocks: Array, cells: Array, work: Work) -> list[Array]:
    chosen, count = [np.empty(0, np.int64) for _ in columns], 0
    while True:
        work.progress(count, None, "cuts")
        rivals = np.bincount(blocks)[blocks] - np.bincount(cells)[cells]
        is_open = rivals > 0
        if not is_open.any():
            return chosen
        if is_open.mean() < 0.75:
            columns, rivals = [column.only(is_open) for column in columns], rivals[is_open]
            blocks, cells = _numbered(blocks[is_open]), _numbered(cells[is_open])
        is_exact = count < _SINGLE_CUTS and len(blocks) * len(columns) <= _SINGLE_CELLS
        for index, cuts in _best_cuts(columns, blocks, cells, rivals, 1 if is_exact else count // 2 + 1, work):
            blocks, cells = columns[index].split(blocks, cuts), columns[index].split(cells, cuts)
            chosen[index] = np.sort(np.append(chosen[index], cuts))
            count += len(cuts)


def _best_cuts(
    columns: Sequence[_Sorted], blocks: Array, cells: Array, rivals: Array, count: int, work: Work
) -> list[tuple[int, Array]]:
    """Up to `count` cuts that separate most pairs, as the index and the rising ranks of each column that has some."""
    state = np.column_stack([blocks, cells, rivals.astype(np.int32)])
    block_count, cell_count = int(blocks.max()) + 1, int(cells.max()) + 1

    def search(column: _Sorted) -> Array:
        found = np.empty((min(block_count, len(blocks)), 2), np.int64)
        passed = np.zeros(block_count, np.int32), np.zeros(cell_count, np.int32)
        return found[: _peaks(column.rows, column.ranks, state, *passed, found)]

    peaks = work.map(search, columns) if state.size * len(columns) > _CELLS_FOR_THREADS else [*map(search, columns)]
    owners, (gains, ranks) = np.repeat(np.arange(len(columns)), [*map(len, peaks)]), np.concatenate(peaks).T
    best = np.sort(np.argsort(-gains, kind="stable")[:count])
    return [(index, ranks[best[owners[best] == index]]) for index in np.unique(owners[best]).tolist()]


def _needed(columns: Sequence[_Sorted], cuts: list[Array], blocks: Array, classes: Array, work: Work) -> list[Array]:
    """`cuts` less those that later ones made needless."""
    used = [index for index, own in enumerate(cuts) if len(own)]
    later = [np.zeros_like(blocks)]
    for index in used[:0:-1]:
        later.append(columns[index].split(later[-1], cuts[index]))
    for index in used:
        work.check()
        column, others = columns[index], _paired(blocks, later.pop())
        is_needed = np.zeros(len(cuts[index]), bool)
        bins = np.searchsorted(cuts[index], column.ranks)
        _mark_needed(
            bins, others[column.rows], classes[column.rows], np.full((len(others), 2), -1, np.int32), is_needed
        )
        cuts[index] = cuts[index][is_needed]
        blocks = column.split(blocks, cuts[index])
    return cuts


@kernel
def _split(parts: Array, rows: Array, ranks: Array, cuts: Array, latest: Array, result: Array) -> Array:
    passed, count, first_of_bin = 0, 0, 0
    for place in range(len(rows)):
        while passed < len(cuts) and ranks[place] > cuts[passed]:
            passed, first_of_bin = passed + 1, count
        part = parts[rows[place]]
        if latest[part] < first_of_bin:
            latest[part] = count
            count += 1
        result[rows[place]] = latest[part]
    return result


@kernel
def _peaks(rows: Array, ranks: Array, state: Array, of_block: Array, of_cell: Array, found: Array) -> int:
    """The gain and rank of the best cut between each two places where a cut would separate nothing."""
    count, gain, best, best_rank = 0, 0, 0, 0
    for place in range(len(rows)):
        block, cell, rivals = state[rows[place], 0], state[rows[place], 1], state[rows[place], 2]
        gain += rivals - 2 * (of_block[block] - of_cell[cell])
        of_block[block] += 1
        of_cell[cell] += 1
        if place + 1 < len(rows) and ranks[place] == ranks[place + 1]:
            continue
        if gain > best:
            best, best_rank = gain, (ranks[place] + ranks[place + 1] - 1) // 2
        elif gain == 0 and best > 0:
            found[count, 0], found[count, 1] = best, best_rank
            count, best = count + 1, 0
    return count


@kernel
def _mark_needed(bins: Array, others: Array, classes: Array, last_seen: Array, is_needed: Array) -> None:
    """Join each bin to the one before, unless that mixes classes among rows that the other columns leave together."""
    joined_from = 0
    for row in range(len(bins)):
        if last_seen[others[row], 0] >= joined_from and last_seen[others[row], 1] != classes[row]:
            joined_from = bins[row]
            is_needed[joined_from - 1] = True
        last_seen[others[row], 0], last_seen[others[row], 1] = bins[row], classes[row]
