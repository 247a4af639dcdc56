"""Baskets in parts on disk, and passes over them on this machine's threads or on a cluster's workers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from dbmine.patterns.baskets import Baskets
from dbmine.patterns.counting import count_sets, index_for
from dbmine.patterns.lists import lengths, stacked
from dbmine.patterns.order_lines import Dealt, OrderLines
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.disk import DiskArray, blocks
from dbmine.runtime.kept import Kept
from dbmine.runtime.kernel import kernel

Answer = TypeVar("Answer")

SHARE_OF_LIMIT = 5
LEAST_BYTES_A_WORKER = 8 << 20
_MOST_LANES = 4  # more parts at once would be smaller ones, with lower thresholds
_MOST_PART_BYTES = 1 << 30


def whole_bytes(work: Work) -> int:
    """What the baskets that are in memory at one time may cost."""
    return work.memory_limit // SHARE_OF_LIMIT


def fits(size: int, work: Work) -> bool:
    """Where nothing may go to disk, parts would save nothing."""
    return work.spill_directory is None or size <= whole_bytes(work)


def shares_on_cluster(size: int, work: Work) -> int:
    return min(work.lanes, size // LEAST_BYTES_A_WORKER) if work.cluster else 1


@dataclass(frozen=True)
class Part:
    """Some baskets' sets, or with `amounts` their lines."""

    items: Lists
    amounts: Array | None = None

    def baskets(self, ancestors: Lists, work: Work) -> Baskets:
        return Baskets(self.items, ancestors, self.amounts, work, are_sets=self.amounts is None)


class Parts:
    def __init__(self, lines: OrderLines, work: Work) -> None:
        self.ancestors, self.item_count, self._work = lines.ancestors, len(lines.ancestors), work
        self.lanes = min(work.threads, _MOST_LANES)
        self.part_bytes = min(whole_bytes(work) // self.lanes, _MOST_PART_BYTES)
        self.part_count = max(-(-lines.cost // self.part_bytes), shares_on_cluster(lines.cost, work), 1)
        self.counts = np.zeros(self.item_count, np.int64)
        self._file = DiskArray(np.int32, work)
        self._sets: list[Callable[[], Part]] = []
        self._lines: list[Callable[[], Part]] = []
        dealt = Dealt(lines, self.part_count, self.part_bytes, self.lanes, work)

        def gather(number: int) -> tuple[int, Array, Callable[[], Part], Callable[[], Part]]:
            baskets = dealt.part(number).baskets(work)
            sets = self._stored(Part(baskets.sets))
            own_lines = sets if baskets.amounts is None else self._stored(Part(baskets.lines, baskets.amounts))
            return len(baskets), baskets.counts, sets, own_lines

        filled = 0
        for batch in blocks(self.part_count, self.lanes):
            work.progress(batch.start, self.part_count, "parts gathered")
            for size, counts, sets, own_lines in work.map(gather, range(self.part_count)[batch]):
                filled += size
                self.counts += counts
                self._sets.append(sets)
                self._lines.append(own_lines)
        self._total = lines.key_count if lines.keys is None else filled  # an empty list is a basket too

    def __len__(self) -> int:
        return self._total

    def _stored(self, part: Part) -> Callable[[], Part]:
        file = self._file
        offsets, items = file.append(part.items.offsets.view(np.int32)), file.append(part.items.values)
        amounts = None if part.amounts is None else file.append(part.amounts.view(np.int32))
        return lambda: Part(
            Lists(file[offsets].view(np.int64), file[items]),
            None if amounts is None else file[amounts].view(np.float64),
        )

    def sets(self, number: int) -> Lists:
        return self._sets[number]().items

    def projection(self, numbers: Sequence[int], ranks: Array, roots: tuple[int, int]) -> Part:
        """The baskets of some parts that hold an item with a rank in `roots`, without their items of lower rank."""

        def project(number: int) -> Lists:
            sets = self.sets(number)
            count = _project(sets.offsets, sets.values, ranks, *roots)
            cut = Lists(sets.offsets[: count + 1], sets.values[: sets.offsets[count]])
            return cut if len(numbers) == 1 else Lists(cut.offsets.copy(), cut.values.copy())

        pieces = [self._work.map(project, numbers[batch]) for batch in blocks(len(numbers), self.lanes)]
        return Part(stacked([piece for batch in pieces for piece in batch]))

    def spread(self, task: Callable[..., Answer], parts: Sequence[Kept[Any]], *common: Any) -> Iterator[Answer]:
        """Only a few parts are in this machine's memory at once."""
        work = self._work
        for batch in blocks(len(parts), len(parts) if work.cluster else self.lanes):
            for done, answer in enumerate(work.spread(task, parts[batch], *common), batch.start + 1):
                work.progress(done, len(parts), "parts")
                yield answer

    def count(self, sets: Lists, totals: Array | None = None, parts: Sequence[Kept[Any]] | None = None) -> Array:
        """How many baskets hold each set, in all parts or in the given ones. Adds its lines' amounts to `totals`."""
        counts, sums = np.zeros(len(sets), np.int64), np.empty(0) if totals is None else totals
        self._work.need(self.lanes * (64 * len(sets) + sets.values.nbytes), "raise min_support or min_count")
        if parts is None:
            parts = [Kept(load) for load in (self._sets if totals is None else self._lines)]
        if len(sets):
            for own_counts, own_sums in self.spread(_count, parts, sets, len(sums), self.ancestors):
                counts += own_counts
                sums += own_sums
        counts[lengths(sets) == 0] = len(self)
        return counts


def _count(part: Part, sets: Lists, total_count: int, ancestors: Lists, work: Work) -> tuple[Array, Array]:
    baskets, totals = part.baskets(ancestors, work), np.zeros(total_count)
    return count_sets(baskets, index_for(baskets, sets), sets, work, totals), totals


@kernel
def _project(offsets: Array, items: Array, ranks: Array, first: int, end: int) -> int:
    """In place. Returns the number of baskets that are left."""
    count = size = start = 0
    for basket in range(len(offsets) - 1):
        stop, lowest = offsets[basket + 1], end
        for at in range(start, stop):
            rank = ranks[np.uint32(items[np.uint64(at)])]
            lowest = min(lowest, rank if rank >= first else end)
        if lowest < end:
            for at in range(start, stop):
                items[np.uint64(size)] = item = items[np.uint64(at)]
                size += ranks[np.uint32(item)] >= lowest
            count += 1
            offsets[count] = size
        start = stop
    return count
