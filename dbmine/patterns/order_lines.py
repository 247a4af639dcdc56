"""Order lines as they arrive, and gathering them into baskets: all at once, or dealt out to parts on disk."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dbmine.patterns.baskets import Baskets
from dbmine.patterns.lists import distinct, gathered, lengths, owners
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.disk import BLOCK_ROWS, DiskArray, blocks, is_on_disk
from dbmine.runtime.kernel import kernel

_SAMPLES, _SAMPLE_LINES = 16, 4096
_MERGING_BYTES_A_LINE = 64


def cost(entries: Any, baskets: Any) -> Any:
    """The bytes that it takes to mine baskets with this many items in all."""
    return 20 * entries + 32 * baskets


@dataclass(frozen=True)
class OrderLines:
    """The columns are in memory or on disk. Without `keys`, each row is a basket, with a list of items."""

    keys: Any
    key_count: int  # the keys are below this, and may have gaps
    items: Any
    amounts: Any
    item_codes: Array | None  # new codes for the items
    ancestors: Lists

    @property
    def is_on_disk(self) -> bool:
        return is_on_disk(self.items)

    @property
    def _values(self) -> Any:
        return self.items.values if isinstance(self.items, Lists) else self.items

    @cached_property
    def cost(self) -> int:
        """The ancestors that the lines bring are estimated from a sample."""
        count, entries = len(self._values), 1.0
        if len(self.ancestors.values) and count:
            starts = range(0, count, max(count // _SAMPLES, _SAMPLE_LINES))
            sample = np.concatenate([self._values[start : start + _SAMPLE_LINES] for start in starts])
            entries += lengths(self.ancestors)[self._recoded(sample)].mean()
        amount_bytes = 0 if self.amounts is None else 16 * count
        return int(cost(count * entries, min(self.key_count, len(self.items))) + amount_bytes)

    def _recoded(self, items: Array) -> Array:
        return items if self.item_codes is None else self.item_codes[items]

    def baskets(self, work: Work) -> Baskets:
        keys, key_count, items, amounts = self.keys, self.key_count, self.items, self.amounts
        if keys is not None:
            work.need(16 * len(self._values) + 24 * min(key_count, len(keys)))
            if key_count > 4 * len(keys):
                held, keys = np.unique(keys, return_inverse=True)
                key_count = len(held)
            is_listed = isinstance(items, Lists)
            if is_listed:
                keys, items = keys[owners(items)], items.values
            items = gathered(keys, items, key_count)
            amounts = None if amounts is None else gathered(keys, amounts, key_count).values
            if not is_listed and not (is_filled := items.offsets[1:] > items.offsets[:-1]).all():
                items = Lists(items.offsets[np.append(True, is_filled)], items.values)
        return Baskets(Lists(items.offsets, self._recoded(items.values)), self.ancestors, amounts, work)

    def columns(self, block: slice) -> list[Array]:
        """Some lines' keys, items and perhaps amounts."""
        if self.keys is not None:
            return [column[block] for column in (self.keys, self.items, self.amounts) if column is not None]
        items = self.items[block]
        return [owners(items) + np.int32(block.start), items.values]

    def blocks(self, size: int) -> Iterator[slice]:
        """Of at most `size` lines, unless one list is longer."""
        for block in blocks(len(self.items), size):
            if self.keys is not None:
                yield block
                continue
            offsets, first = self.items.offsets[block.start : block.stop + 1], 0
            while first < len(offsets) - 1:
                end = max(first + 1, int(np.searchsorted(offsets, offsets[first] + size, "right")) - 1)
                yield slice(block.start + first, block.start + end)
                first = end


class Dealt:
    """Each basket goes whole to a part, by chance, so that each part is a fair sample whatever the rows' order."""

    def __init__(self, lines: OrderLines, part_count: int, part_bytes: int, lanes: int, work: Work) -> None:
        self._lines, self._part_count = lines, part_count
        self._piece_lines = max(part_bytes // _MERGING_BYTES_A_LINE, 1)
        self._even_lines = part_bytes // cost(1, 0)
        self._columns = [DiskArray(column.dtype, work) for column in lines.columns(slice(0, 0))]

        def deal(block: slice) -> list[Array]:
            keys, *others = lines.columns(block)
            parts, places = np.empty_like(keys), np.empty_like(keys)
            _choose_parts(keys, part_count, parts, places)
            pieces = [gathered(parts, column, part_count) for column in (places, *others)]
            return [pieces[0].offsets, *(piece.values for piece in pieces)]

        starts, waiting = [], list(lines.blocks(min(BLOCK_ROWS, self._piece_lines)))
        work.need(8 * len(waiting) * part_count)
        for batch in blocks(len(waiting), lanes):
            work.progress(waiting[batch.start].start, len(lines.items), "rows dealt")
            for offsets, *pieces in work.map(deal, waiting[batch]):
                starts.append(offsets + len(self._columns[0]))
                for column, piece in zip(self._columns, pieces, strict=True):
                    column.append(piece)
        self._starts = np.array(starts)

    def part(self, number: int) -> OrderLines:
        """A part may be far too long, as when all unknown baskets have one key. Its repeated lines are then merged."""
        runs = [slice(start, end) for start, end in self._starts[:, number : number + 2].tolist()]
        if sum(run.stop - run.start for run in runs) <= 1.25 * self._even_lines:
            columns = [np.concatenate([column[run] for run in runs]) for column in self._columns]
        else:
            pieces, waiting = [], 0
            for run in runs:
                pieces.append([column[run] for column in self._columns])
                if (waiting := waiting + run.stop - run.start) > self._piece_lines or run is runs[-1]:
                    pieces, waiting = [_merged(*map(np.concatenate, zip(*pieces, strict=True)))], 0
            [columns] = pieces
        key_count, amounts = self._lines.key_count // self._part_count + 1, columns[2] if columns[2:] else None
        return replace(self._lines, keys=columns[0], key_count=key_count, items=columns[1], amounts=amounts)


def _merged(keys: Array, items: Array, amounts: Array | None = None) -> list[Array]:
    pairs = keys.astype(np.int64) << 32 | items
    if amounts is None:
        pairs, sums = distinct(pairs), []
    else:
        pairs, places = np.unique(pairs, return_inverse=True)
        sums = [np.bincount(places, amounts, len(pairs))]
    return [(pairs >> 32).astype(np.int32), pairs.astype(np.int32), *sums]


@kernel
def _choose_parts(keys: Array, part_count: int, parts: Array, places: Array) -> None:
    """Of each `part_count` keys in a row, one goes to each part. Which one varies, as data may have a period."""
    count = np.uint32(part_count)
    for line in range(len(keys)):
        key = np.uint32(keys[line])
        places[line] = place = key // count
        mixed = np.uint64(place) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
        part = key - place * count + ((mixed >> np.uint64(32)) * count >> np.uint64(32))
        parts[line] = part - count if part >= count else part
