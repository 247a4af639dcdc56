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
    reranked = None
    if method == "spearman":
        reranked = _reranked(plan, rows, [*values])
        ranks = {f"{name}_rank": _mean_rank(name, *plan.groups) for name in values}
        rows, values = f"(SELECT *, {listed(*aliased(ranks))} FROM {rows})", ranks
    pairs = [*combinations(range(len(columns)), 2)]
    names = [*values]
    found = f"[{listed(*(f'corr({names[one]}, {names[other]})' for one, other in pairs))}]::DOUBLE[] AS found"
    flags = f"[{listed(*(f'bool_or({each})' for each in applies))}] AS applies"
    ones, others = (f"UNNEST({[pair[side] + 1 for pair in pairs]}::INTEGER[])" for side in (0, 1))
    spread = f"""SELECT *, UNNEST(found) AS r, {ones} AS one, {others} AS other
        FROM ({plan.per_group(rows, found, flags)})"""
    if reranked:
        both = plan.joined(f"({spread})", reranked, "one", "other", how="LEFT")
        spread = f"SELECT * REPLACE (CASE WHEN shared > 0 THEN reranked ELSE r END AS r) FROM {both}"
    titles = literal([column.name for column in columns])
    own = {
        "first": f"{titles}[one]",
        "second": f"{titles}[other]",
        "correlation": "CASE WHEN isfinite(r) THEN least(greatest(r, -1), 1) END",
    }
    return plan.summary(f"(FROM ({spread}) WHERE applies[one] AND applies[other])", own, ["one", "other"])


def _reranked(plan: Plan, rows: str, names: list[str]) -> str:
    """A table of the pairs with a gap in either column, each ranked within the rows that have both values."""
    counts = plan.per_group(rows, "count(*) AS n", f"[{listed(*(f'count({name})' for name in names))}] AS known")
    ones = f"SELECT *, UNNEST(range(1, {len(names)})) AS one FROM ({counts})"
    pairs = plan.table(
        f"""SELECT {listed(*plan.groups, "one", "other")}
        FROM (SELECT *, UNNEST(range(one + 1, {len(names) + 1})) AS other FROM ({ones}))
        WHERE least(known[one], known[other]) BETWEEN 1 AND n - 1"""
    )
    lists = f"(SELECT {listed(*plan.groups, f'[{listed(*names)}] AS xs')} FROM {rows})"
    keys = (*plan.groups, "one", "other")
    values = f"SELECT {listed(*keys)}, xs[one] AS x, xs[other] AS y FROM {plan.joined(lists, pairs)}"
    ranks = f"""(SELECT {listed(*keys)}, {_mean_rank("x", *keys)} AS x_rank, {_mean_rank("y", *keys)} AS y_rank
        FROM ({values}) WHERE x IS NOT NULL AND y IS NOT NULL)"""
    return plan.table(plan.per_group(ranks, "one", "other", "count(*) AS shared", "corr(x_rank, y_rank) AS reranked"))


def _mean_rank(name: str, *keys: str) -> str:
    """Twice the mean of the places that equal values share."""
    order = f"OVER ({partitioned(*keys)} ORDER BY {name} NULLS LAST)"
    return f"CASE WHEN {name} IS NOT NULL THEN rank() {order} + count(*) {order} END"
