"""The query behind `correlations`."""

from itertools import combinations

from dbmine.bridge import Column, literal
from dbmine.features.types import family_of
from dbmine.prepare.numbers import chosen_numbers, is_text, may_be_numbers
from dbmine.prepare.plan import Plan, aliased, listed, partitioned


def _has_order(column: Column) -> bool:
    return may_be_numbers(column) or family_of(column.type) in ("boolean", "ordinal")


def correlations_query(plan: Plan, method: str) -> str:
    columns, numbers = chosen_numbers(plan, _has_order)
    values = {f"x{index}": numbers.finite(column) for index, column in enumerate(columns)}
    applies = [numbers.applies(column) if is_text(column) else "true" for column in columns]
    rows = f"(SELECT *, {listed(*aliased(values))} FROM {numbers.rows})"
    if method == "spearman":
        ranks = {f"{name}_rank": _mean_rank(plan, name) for name in values}
        rows, values = f"(SELECT *, {listed(*aliased(ranks))} FROM {rows})", ranks
    pairs = [*combinations(range(len(columns)), 2)]
    names = [*values]
    found = f"[{listed(*(f'corr({names[one]}, {names[other]})' for one, other in pairs))}]::DOUBLE[] AS found"
    flags = f"[{listed(*(f'bool_or({each})' for each in applies))}] AS applies"
    ones, others = (f"UNNEST({[pair[side] + 1 for pair in pairs]}::INTEGER[])" for side in (0, 1))
    spread = f"""SELECT *, UNNEST(found) AS r, {ones} AS one, {others} AS other
        FROM ({plan.per_group(rows, found, flags)})"""
    titles = literal([column.name for column in columns])
    own = {
        "first": f"{titles}[one]",
        "second": f"{titles}[other]",
        "correlation": "CASE WHEN isfinite(r) THEN least(greatest(r, -1), 1) END",
    }
    return plan.summary(f"(FROM ({spread}) WHERE applies[one] AND applies[other])", own, ["one", "other"])


def _mean_rank(plan: Plan, name: str) -> str:
    """Twice the mean of the places that equal values share."""
    order = f"OVER ({partitioned(*plan.groups)} ORDER BY {name} NULLS LAST)"
    return f"CASE WHEN {name} IS NOT NULL THEN rank() {order} + count(*) {order} END"
