"""A call's rows as a `Task`."""

from dataclasses import dataclass

import numpy as np

from dbmine.bridge import Context, Rows
from dbmine.clusters.options import Distance
from dbmine.clusters.space import Space, learn_space
from dbmine.clusters.task import Task
from dbmine.features.feeds import raw_table
from dbmine.features.raw import RawTable
from dbmine.features.shuffling import row_keys
from dbmine.runtime import Array

_ALWAYS_SORTED_ROWS = 100_000  # up to here sorting is cheap, and makes even the rounding repeat


@dataclass(frozen=True)
class Reading:
    """The task's point i is row i of `raw`, and row `order[i]` of the input."""

    raw: RawTable
    space: Space
    task: Task
    order: Array | slice

    def restored(self, values: Array) -> Array:
        """A value for each point, in the order of the input."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


def read(
    context: Context, t: Rows, distance: Distance, *, any_order: bool = False, ties: Array | None = None
) -> Reading:
    """Rows with equal features get their keys in the order of `ties`."""
    raw, seed, work = raw_table(context, "t", t), context.call.arguments.get("seed", 0), context.work
    if ties is None:
        keys = row_keys(len(raw), [column.values for column in raw.columns.values()], seed, work)
    else:
        turns, keys = np.argsort(ties, kind="stable"), np.empty(len(raw), np.uint64)
        keys[turns] = row_keys(len(raw), [column.values[turns] for column in raw.columns.values()], seed, work)
    order: Array | slice = slice(None)
    if not t.is_on_disk and (not any_order or len(raw) <= _ALWAYS_SORTED_ROWS):
        work.need(8 * len(raw) * (len(raw.columns) + 3))
        order = np.argsort(keys)
        raw, keys = raw.take(order), keys[order]
    space = space_of(context, raw, distance)
    return Reading(raw, space, Task(space.points(raw, work), keys, seed, work), order)


def space_of(context: Context, raw: RawTable, distance: Distance) -> Space:
    arguments = context.call.arguments
    return learn_space(raw, distance, scale=arguments["scale"], keep_all=bool(arguments["features"]), work=context.work)
