"""Splitting a call's rows by `group_by`, and numbering each group's keys from 0."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.bridge.call import GROUP_PREFIX, Call
from dbmine.bridge.disk_groups import DiskGroups
from dbmine.bridge.feeds import Key, Rows
from dbmine.runtime import Array, Lists, Work
from dbmine.runtime.disk import DiskArray, blocks, joined

_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Group:
    codes: tuple[int, ...]  # one for each group_by column
    relations: dict[str, Rows]
    chosen: dict[str, Array | None]  # for each key domain, as in `Keys`


def split(call: Call, relations: Mapping[str, Rows], values: Mapping[str, Any], work: Work) -> Iterator[Group]:
    """The groups of the grouped relation in ascending order, or one group of everything."""
    names = [GROUP_PREFIX + column.name for column in call.group_columns]
    if not names or call.function.grouped is None:
        yield _localized(call, (), dict(relations), values, work)
        return
    matched = {relation: [name for name in names if name in rows.columns] for relation, rows in relations.items()}
    parted = {
        relation: DiskGroups(relations[relation], {name: len(values[name]) for name in own}, work)
        if relations[relation].is_on_disk
        else _HeldGroups(relations[relation], own, work)
        for relation, own in matched.items()
        if own
    }
    groups = parted[call.function.grouped]
    for done, codes in enumerate(groups):
        work.group_progress(done, len(groups))
        parts = dict(relations)
        for relation, own in parted.items():
            parts[relation] = own.rows(
                tuple(code for name, code in zip(names, codes, strict=True) if name in matched[relation])
            )
        yield _localized(call, codes, parts, values, work)


class _HeldGroups:
    def __init__(self, rows: Rows, names: list[str], work: Work) -> None:
        self._columns = {name: own for name, own in rows.columns.items() if not name.startswith(GROUP_PREFIX)}
        self._positions = _positions([rows[name] for name in names], work)

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        return iter(self._positions)

    def rows(self, codes: tuple[int, ...]) -> Rows:
        positions = self._positions.get(codes, _NO_ROWS)
        return Rows(len(positions), {name: values.take(positions) for name, values in self._columns.items()})


def _positions(columns: list[Array], work: Work) -> dict[tuple[int, ...], Array]:
    """The rising row numbers for each combination of codes, with NULL last."""
    if len(columns[0]) == 0:
        return {}
    work.hold(8 * len(columns[0]))
    # NumPy sorts 16-bit keys by radix, several times faster.
    order = np.lexsort([column.astype(np.uint16 if column.max() < 0xFFFF else np.uint32) for column in columns[::-1]])
    is_first = np.zeros(len(order), bool)
    is_first[0] = True
    for column in columns:
        in_order = column[order]
        is_first[1:] |= in_order[1:] != in_order[:-1]
    starts = np.flatnonzero(is_first)
    combinations = zip(*(column[order[starts]].tolist() for column in columns), strict=True)
    return dict(zip(combinations, np.split(order, starts[1:]), strict=True))


def _localized(
    call: Call, codes: tuple[int, ...], relations: dict[str, Rows], values: Mapping[str, Any], work: Work
) -> Group:
    columns = {
        relation: dict.fromkeys(call.feeds[relation]) | dict(rows.columns) for relation, rows in relations.items()
    }
    chosen: dict[str, Array | None] = {}
    for domain, inputs in call.domains.items():
        if domain.startswith(GROUP_PREFIX):
            continue
        defining = [each for each in inputs if isinstance(each.feed, Key) and not each.feed.lookup]
        chosen[domain] = None
        are_kept = not pa.types.is_null(values[domain].type)  # else too many for a table over them all
        if are_kept and (codes or len(defining) < len(inputs)):
            held = [_codes(columns[each.relation][each.name]) for each in defining]
            numbering = _Numbering(held, len(values[domain]), work)
            chosen[domain] = numbering.chosen
            for each in inputs:
                columns[each.relation][each.name] = numbering.apply(columns[each.relation][each.name])
    return Group(codes, {relation: Rows(len(rows), columns[relation]) for relation, rows in relations.items()}, chosen)


def _codes(column: Any) -> Any:
    return column.values if isinstance(column, Lists) else column


class _Numbering:
    """Renumbers the codes that some columns hold from 0, keeping their order. Any other code becomes -1."""

    def __init__(self, columns: list[Any], domain_size: int, work: Work) -> None:
        self._work = work
        self._table: Array | None = None
        if sum(map(len, columns)) * 32 < domain_size:  # a table over the whole domain would cost more than sorting
            held = np.unique(np.concatenate([_NO_ROWS, *(column[:] for column in columns)]))
            self.chosen = held[held >= 0]
            return
        is_held = np.zeros(domain_size + 1, bool)
        for column in columns:
            for block in blocks(len(column)):
                is_held[column[block]] = True
        self.chosen = np.flatnonzero(is_held[:-1])
        self._table = np.full(domain_size + 1, -1, np.int32)
        self._table[self.chosen] = np.arange(len(self.chosen))

    def apply(self, column: Any) -> Any:
        if isinstance(column, Lists):
            return replace(column, values=self.apply(column.values))
        if isinstance(column, DiskArray):
            return joined(
                (self.apply(column[block]) for block in blocks(len(column))), column[:0], self._work, on_disk=True
            )
        if self._table is not None:
            return self._table[column]
        places = np.searchsorted(self.chosen, column)
        return np.where(np.append(self.chosen, -2)[places] == column, places, -1).astype(np.int32)
