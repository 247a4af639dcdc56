"""Matching the criteria that a user weighed to the columns of a table."""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import cache

from dbmine.runtime import InputError
from dbmine.runtime.quoting import literal


def shares(weights: Mapping[str, float]) -> dict[str, float]:
    """The weights, scaled to sum 1."""
    for name, weight in weights.items():
        if not 0 <= weight < math.inf:
            shown = "NULL" if math.isnan(weight) else f"{weight:g}"
            raise InputError(f"weights gives {literal(name)} {shown}. A weight must be a finite number, at least 0")
    if (total := math.fsum(weights.values())) == 0:
        raise InputError("weights must give some column a weight above 0")
    return {name: weight / total for name, weight in weights.items()}


def column_weights(rows: Iterable[tuple[str | None, str, float]], columns: Collection[str]) -> dict[str, float]:
    """A weight for each lower-case column name, from rows of parent, item and global weight.

    In a hierarchy, each branch is followed down to the finest criteria that all have columns.
    """
    below: dict[str | None, dict[str, float]] = {}
    for parent, item, weight in rows:
        items = below.setdefault(parent and parent.lower(), {})
        if item.lower() in items:
            raise InputError(f"weights has {literal(item)} twice. Keep one row, or set group_by")
        items[item.lower()] = weight
    if len(below) > 1:
        below.pop(None, None)  # the totals repeat the lowest level

    @cache
    def lacking(item: str | None) -> str | None:
        """A criterion under `item` that has no column, or `item` itself if nothing under it has one."""
        items = below.get(item, {})
        gaps = [lacking(each) for each in sorted(items) if each not in columns and (each not in below or lacking(each))]
        return item if not items or (gaps == sorted(items) and item not in goals) else next(iter(gaps), None)

    goals = below.keys() - {item for items in below.values() for item in items}
    found: dict[str, float] = {}
    waiting, seen = sorted(goals, key=str), set(goals)
    try:
        for parent in waiting:
            if (gap := lacking(parent)) is not None:
                raise InputError(
                    f"weights has {literal(gap)}, but t has no column of numbers with that name. "
                    "Rename or cast a column in a subquery, or leave that weight out"
                )
            for item, weight in below[parent].items():
                if item not in below or lacking(item) is not None:
                    found[item] = found.get(item, 0) + weight
                elif item not in seen:
                    seen.add(item)
                    waiting.append(item)
    except RecursionError as error:
        raise InputError("weights has an item that is above itself. Mend its parent column") from error
    return shares(found)
