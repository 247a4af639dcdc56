"""Rows that may outgrow memory as a `Task`: a sample in memory, and the rest a batch at a time.

They are sorted by a hash of their features, so neither depends on the order of the table.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.bridge import Context, Label, Rows, Text
from dbmine.clusters.feeds import HASH
from dbmine.clusters.options import Distance
from dbmine.clusters.points import Points
from dbmine.clusters.reading import Reading, space_of
from dbmine.clusters.shuffled import Pile
from dbmine.clusters.task import BATCH_ROWS, Task
from dbmine.features.raw import RawColumn, RawTable
from dbmine.features.shuffling import generator
from dbmine.runtime import Array
from dbmine.runtime.disk import blocks
from dbmine.runtime.texts import Texts

_SAMPLE_ROWS = 50_000
_HELD_VALUES = 1 << 20  # in the sample's points, and in a batch's
_LEAST_ROWS = 2500


def read_stream(context: Context, t: Rows, distance: Distance) -> Reading:
    """The scales and levels are those of the sample."""
    seed, work, size = context.call.arguments["seed"], context.work, min(_SAMPLE_ROWS, len(t))
    # Evenly spaced, since equal rows have equal hashes and lie together.
    sampled = np.arange(size) * len(t) // size
    order = generator(seed).permutation(size)
    rows = Pile(work, Pile(work, _batches(context, t)).in_order())
    raw = _raw(context, rows.at(sampled)).take(order)
    space = space_of(context, raw, distance)
    most = max(_HELD_VALUES // space.width, _LEAST_ROWS)
    raw, sampled = raw.take(slice(most)), sampled[order[:most]]

    def stream(skipped: int) -> Iterator[Points]:
        done = np.sort(sampled[:skipped])
        for block in blocks(len(t), min(BATCH_ROWS, most)):
            work.progress(block.start, len(t), "rows")
            is_new = np.ones(block.stop - block.start, bool)
            is_new[done[slice(*np.searchsorted(done, [block.start, block.stop]))] - block.start] = False
            if is_new.any():
                yield space.points(_raw(context, rows.at(block.start + np.flatnonzero(is_new))), work)

    keys = np.arange(len(raw), dtype=np.uint64) * np.uint64((2**64 - 1) // len(raw))
    return Reading(raw, space, replace(Task(space.points(raw, work), keys, seed, work), stream=stream), slice(None))


def _batches(context: Context, t: Rows) -> Iterator[Any]:
    names = [HASH, *(name for name in context.call.feeds["t"] if name != HASH)]
    for block in blocks(len(t), min(_HELD_VALUES // len(names), 1 << 16)):
        context.work.progress(block.start, len(t), "rows shuffled")
        columns = [
            pa.concat_arrays(list(own.take(np.arange(block.start, block.stop)).batches()))
            if isinstance(own := t[name], Texts)
            else own[block]
            for name in names
        ]
        yield pa.record_batch(columns, names)


def _raw(context: Context, batch: Any) -> RawTable:
    columns = []
    for each in context.call.inputs["t"]:
        if each.name in batch.schema.names[1:]:
            kind, own = "VARCHAR COLLATED" if each.column.folds else each.column.type, batch.column(each.name)
            if isinstance(each.feed, Label):
                own = context.keys[each.feed.domain].texts().take(pc.if_else(pc.less(own, 0), None, own))
            values = _coded(own) if isinstance(each.feed, Label | Text) else (own.to_numpy().copy(), None)
            columns.append(RawColumn(each.column.name, kind, *values))
    return RawTable(len(batch), columns)


def _coded(texts: Any) -> tuple[Array, Any]:
    """Codes that rise with the texts, -1 for NULL, and the distinct texts."""
    distinct = pc.unique(texts).drop_null().sort()
    return pc.index_in(texts, distinct).fill_null(-1).to_numpy(), distinct
