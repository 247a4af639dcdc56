"""The histograms of `profile`, from rows with a value `v`, its number `x`, its count `n` and the column totals."""

from collections.abc import Mapping

from dbmine.bridge import Column, literal
from dbmine.features.types import family_of
from dbmine.prepare.numbers import in_type_of, may_be_numbers
from dbmine.prepare.plan import Plan, listed, stacked


def bar_width(column: Column, bins: int) -> str:
    """An aggregate: the least of 1, 2 or 5 times a power of ten that spans the range. NULL for a bar a value."""
    needed = f"greatest(max(x) / {bins} - min(x) / {bins}, {1 if column.type == 'DATE' else 1e-300})"
    power = f"pow(10, floor(log10({needed})))"
    multiples = " ".join(f"WHEN {needed} <= {each} * {power} THEN {each}" for each in (1, 2, 5))
    return f"CASE WHEN count(v) > {bins} AND max(x) > min(x) THEN {power} * CASE {multiples} ELSE 10 END END"


def histograms(plan: Plan, counts: Mapping[Column, str], totals: str, bins: int) -> str:
    """A FROM item with a MAP `bars` for each group and `place`."""
    by_value = [_value_bars(plan, column, rows, bins) for column, rows in counts.items()]
    by_range = [_range_bars(plan, column, rows) for column, rows in counts.items() if may_be_numbers(column)]
    empty = [
        _empty_bars(plan, column, totals, index, bins) for index, column in enumerate(counts) if may_be_numbers(column)
    ]
    bars = f"({stacked([*by_value, *by_range, *empty])})"
    merged = plan.per_group(bars, "place", "label", "min(position) AS first", "sum(n)::BIGINT AS total")
    entries = "map_from_entries(list(row(label, total) ORDER BY first, label)) AS bars"
    return f"({plan.per_group(f'({merged})', 'place', entries)})"


def _value_bars(plan: Plan, column: Column, rows: str, bins: int) -> str:
    """Text by falling count, and anything else that has few values by value."""
    by_value = f"numbers > 0 OR (distinct_values <= {bins} AND {literal(family_of(column.type) != 'text')})"
    best = f"arg_min(struct_pack(v, n), row(CASE WHEN {by_value} THEN 0 ELSE -n END, x, v), {bins}) AS best"
    found = plan.per_group(rows, "place", best, where="v IS NOT NULL AND width IS NULL")
    bar = "UNNEST(best).v::VARCHAR AS label", "UNNEST(range(len(best))) AS position", "UNNEST(best).n AS n"
    return f"SELECT {listed(*plan.groups, 'place', *bar)} FROM ({found})"


def _range_bars(plan: Plan, column: Column, rows: str) -> str:
    selected = "place", "width", f"{_bar_of('x')} AS position", "sum(n) AS total"
    found = plan.per_group(rows, *selected, where="x IS NOT NULL AND width IS NOT NULL")
    return f"SELECT {listed(*plan.groups, 'place', _label(column), 'position', 'total')} FROM ({found})"


def _empty_bars(plan: Plan, column: Column, totals: str, kind: int, bins: int) -> str:
    every = f"SELECT *, {_bar_of('low')} + UNNEST(range({bins + 2})) AS position FROM {totals} WHERE kind = {kind}"
    selected = listed(*plan.groups, "place", _label(column), "position", "0")
    return f"SELECT {selected} FROM ({every}) WHERE position <= {_bar_of('high')}"


def _bar_of(number: str) -> str:
    return f"floor({number} / width + 1e-9)"  # 0.3 / 0.1 is a hair below 3


def _label(column: Column) -> str:
    edges = "position * width + 0", "(position + 1) * width"
    if family_of(column.type) == "date":
        return "concat('[', {}, ', ', {}, ')')".format(*(f"TRY({in_type_of(column, edge)})" for edge in edges))
    return f"printf('[%.15g, %.15g)', {listed(*edges)})"
