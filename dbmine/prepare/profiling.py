"""The query behind `profile`. Each column is reduced to its values' counts, and all figures come from those."""

from collections.abc import Iterable

from dbmine.bridge import Column, literal
from dbmine.features.types import family_of
from dbmine.prepare.histograms import bar_width, histograms
from dbmine.prepare.measures import is_serial
from dbmine.prepare.numbers import Numbers, is_float, is_text, may_be_numbers
from dbmine.prepare.plan import Plan, by_type, listed, partitioned, stacked

_IS_UNIQUE = "distinct_values > 1 AND most = 1"
_IS_SERIAL = f"is_whole AND {is_serial('numbers', 'high - low')}"
_WARNINGS = {
    "numbers stored as text": "is_text AND numbers > 0",
    "identifier": f"{_IS_UNIQUE} AND CASE WHEN numbers > 0 THEN {_IS_SERIAL} ELSE is_text END",
    "constant": "distinct_values = 1 AND missing = 0",
    "all missing": "missing = total",
    "mostly missing": "missing < total AND 2 * missing > total",
    "infinite values": "is_float AND numbers + missing < total",
}


def profile_query(plan: Plan, bins: int) -> str:
    columns = plan.chosen(plan.columns)
    numbers = Numbers(plan, columns)
    counts = {
        same[min(same)]: plan.table(stacked(_value_counts(plan, numbers, *each) for each in same.items()))
        for same in by_type(columns)
    }
    totals = plan.table(stacked(_totals(plan, kind, *each, bins) for kind, each in enumerate(counts.items())))
    facts = {column: plan.joined(table, totals, "place") for column, table in counts.items()}
    found = plan.joined(totals, f"({stacked(_figures(plan, *each) for each in facts.items())})", "place")
    found = plan.joined(found, _medians(plan, facts.values()), "place", how="LEFT")
    found = plan.joined(found, histograms(plan, facts, totals, bins), "place", how="LEFT")
    warnings = (f"CASE WHEN {applies} THEN {literal(words)} END" for words, applies in _WARNINGS.items())
    own = {
        "column_name": f"{literal([column.name for column in columns])}[place + 1]",
        "type": f"{literal([column.type for column in columns])}[place + 1]",
        "missing": "missing",
        "distinct_values": "distinct_values",
        "min": "lowest",
        "max": "highest",
        "mean": "CASE WHEN is_amount THEN mean END",
        "std": "CASE WHEN is_amount AND numbers > 1 THEN sqrt(squares / (numbers - 1)) END",
        "median": "middle",
        "mode": "commonest",
        "histogram": "COALESCE(bars, MAP {})",
        "warning": f"NULLIF(concat_ws('; ', {listed(*warnings)}), '')",
    }
    return plan.summary(found, own, ["place"])


def _value_counts(plan: Plan, numbers: Numbers, place: int, column: Column) -> str:
    counted = numbers.beside(f"({plan.per_group(plan.rows, plan[column], 'count(*) AS n')})")
    value = f"CASE WHEN NOT {numbers.is_missing(column)} THEN {plan[column]} END AS v"
    number = f"{numbers.finite(column) if may_be_numbers(column) else 'NULL::DOUBLE'} AS x"
    return f"SELECT {listed(*plan.groups, f'{place} AS place', value, number, 'n')} FROM {counted}"


def _totals(plan: Plan, kind: int, column: Column, counts: str, bins: int) -> str:
    return plan.per_group(
        counts,
        "place",
        "sum(n)::BIGINT AS total",
        "sum(CASE WHEN v IS NULL THEN n ELSE 0 END)::BIGINT AS missing",
        "count(v) AS distinct_values",
        "max(CASE WHEN v IS NOT NULL THEN n END) AS most",
        "sum(CASE WHEN x IS NOT NULL THEN n ELSE 0 END)::BIGINT AS numbers",
        "min(x) AS low",
        "max(x) AS high",
        "least(greatest(sum(x * n) / numbers, low), high) AS mean",
        f"{bar_width(column, bins)} AS width",
        f"{'bool_and(x = floor(x))' if is_text(column) else literal(column.is_integer)} AS is_whole",
        f"{literal(column.is_number or is_text(column))} AS is_amount",
        f"{literal(family_of(column.type) == 'text')} AS is_text",
        f"{literal(is_float(column))} AS is_float",
        f"{kind} AS kind",
    )


def _figures(plan: Plan, column: Column, facts: str) -> str:
    """What needs the column's totals, or its own type."""
    ends = [f"CASE WHEN numbers = 0 OR x = {end} THEN v END" if is_text(column) else "v" for end in ("low", "high")]
    return plan.per_group(
        facts,
        "place",
        f"min({ends[0]})::VARCHAR AS lowest",
        f"max({ends[1]})::VARCHAR AS highest",
        "min(CASE WHEN n = most THEN v END)::VARCHAR AS commonest",
        "sum(n * (x - mean) * (x - mean)) AS squares",
    )


def _medians(plan: Plan, facts: Iterable[str]) -> str:
    selected = listed(*plan.groups, "place", "x", "n", "numbers")
    amounts = stacked(f"SELECT {selected} FROM {rows} WHERE is_amount AND x IS NOT NULL" for rows in facts)
    reached = f"sum(n) OVER ({partitioned(*plan.groups, 'place')} ORDER BY x ROWS UNBOUNDED PRECEDING)::BIGINT"
    halfway = "2 * reached >= numbers AND 2 * (reached - n) <= numbers"
    rows = f"(SELECT *, {reached} AS reached FROM ({amounts}))"
    return f"({plan.per_group(rows, 'place', 'min(x) / 2 + max(x) / 2 AS middle', where=halfway)})"
