"""Splitting rows that wait on disk into groups: each block is sorted by group, and a group gathers its runs."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from dbmine.bridge.call import GROUP_PREFIX
from dbmine.bridge.feeds import Rows
from dbmine.runtime import InputError, Work
from dbmine.runtime.disk import DiskArray, blocks, joined


class DiskGroups:
    def __init__(self, rows: Rows, sizes: dict[str, int], work: Work) -> None:
        """`sizes` has the number of keys of each column to group by."""
        radices = [size + 1 for size in sizes.values()]
        if math.prod(radices) >= 2**63:
            raise InputError("group_by has too many combinations for rows that outgrow memory_limit. Raise that")
        self._work = work
        self._runs: dict[tuple[int, ...], list[slice]] = defaultdict(list)
        orders = DiskArray(np.int32, work)
        for block in blocks(len(rows)):
            work.check()
            codes = [rows[name][block] for name in sizes]
            combined = np.ravel_multi_index(codes, radices, mode="wrap")  # NULL, which is -1, comes last
            orders.append(order := np.argsort(combined, kind="stable"))
            starts = np.flatnonzero(np.diff(combined[order], prepend=-1))
            work.hold(200 * len(starts))
            bounds = (block.start + np.append(starts, len(order))).tolist()
            for run, group in enumerate(zip(*(column[order[starts]].tolist() for column in codes), strict=True)):
                self._runs[group].append(slice(bounds[run], bounds[run + 1]))
        self._columns = {
            name: joined((own[block].take(orders[block]) for block in blocks(len(rows))), own[:0], work, on_disk=True)
            for name, own in rows.columns.items()
            if not name.startswith(GROUP_PREFIX)
        }
        self._row_bytes = sum(column.nbytes for column in self._columns.values()) / len(rows)

    def __len__(self) -> int:
        return len(self._runs)

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        return iter(sorted(self._runs, key=lambda codes: [code % 2**32 for code in codes]))

    def rows(self, codes: tuple[int, ...]) -> Rows:
        runs = self._runs.get(codes, [])
        count = sum(run.stop - run.start for run in runs)
        on_disk = count * self._row_bytes > self._work.spill_bytes
        columns = {
            name: joined((own[run] for run in runs), own[:0], self._work, on_disk=on_disk)
            for name, own in self._columns.items()
        }
        return Rows(count, columns)
