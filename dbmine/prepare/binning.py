"""The query behind `discretize`, and the bins that `weight_of_evidence` shares with it."""

from collections.abc import Sequence

from dbmine.bridge import Column
from dbmine.prepare.measures import is_quantity
from dbmine.prepare.numbers import Numbers, chosen_numbers, is_text
from dbmine.prepare.plan import Plan, aliased, listed, partitioned, stacked
from dbmine.prepare.steps import _learned_bins
from dbmine.runtime import InputError

_USUAL_BINS = 5


def discretize_query(plan: Plan, method: str, bins: int | None, labels: bool) -> str:
    target = plan.named("target")
    if method in ("entropy", "boolean") and not target:
        raise InputError(f"method '{method}' needs a target, the column whose classes the bins should tell apart")
    if method == "boolean" and bins:
        raise InputError("method 'boolean' takes as many bins as it needs. Leave out bins")
    columns, numbers = chosen_numbers(plan, is_quantity)
    if method == "width":
        rows = _width_bins(plan, numbers, columns, bins or _USUAL_BINS)
    elif method == "frequency":
        rows = frequency_bins(plan, numbers, columns, bins or _USUAL_BINS)
    else:
        values = {f"{plan[column]}_x": numbers.value(column) for column in columns}
        rows = plan.step(
            _learned_bins,
            plan.extended(numbers.rows, values),
            columns=[*values],
            method=method,
            bins=bins or (_USUAL_BINS if method == "kmeans" else None),
            target=None if method == "kmeans" else plan[target[0]],
        )
        own = {f"{plan[column]}_bin": f"NULLIF({plan[column]}_x_bin, -1)" for column in columns}
        rows = f"(SELECT *, {listed(*aliased(own))} FROM {rows})"
    if not labels:
        return plan.each_row(rows, {column.name: f"{plan[column]}_bin" for column in columns})
    return _labelled(plan, numbers, columns, plan.table(f"FROM {rows}"))


def _labelled(plan: Plan, numbers: Numbers, columns: Sequence[Column], binned: str) -> str:
    """One join brings all labels. A join for each column would take minutes to plan for a wide table."""
    labels = stacked(
        plan.per_group(
            binned,
            f"{place} AS place",
            f"{plan[column]}_bin AS bin",
            f"{bin_label(plan, numbers, column)} AS label",
        )
        for place, column in enumerate(columns)
    )
    # Each label also stands in the places of the empty bins before it.
    before = f"lag(bin, 1, -1) OVER ({partitioned(*plan.groups, 'place')} ORDER BY bin)"
    padded = f"(SELECT *, repeat([label], bin - {before}) AS run FROM ({labels}) WHERE bin IS NOT NULL)"
    lists = f"({plan.per_group(padded, 'place', 'flatten(list(run ORDER BY bin)) AS by_bin')})"
    spread = {
        f"labels{place}": f"any_value(CASE WHEN place = {place} THEN by_bin END)" for place in range(len(columns))
    }
    own = {column.name: f"labels{place}[{plan[column]}_bin + 1]" for place, column in enumerate(columns)}
    return plan.each_row(plan.joined(binned, plan.table(plan.per_group(lists, *aliased(spread))), how="LEFT"), own)


def bin_label(plan: Plan, numbers: Numbers, column: Column) -> str:
    """An aggregate: a bin's least and greatest value, as in [18, 25], or its only one."""
    if is_text(column):
        low, high = (f"printf('%.15g', {end}({numbers.value(column)}))" for end in ("min", "max"))
    else:
        low, high = (f"{end}({plan[column]})::VARCHAR" for end in ("min", "max"))
    return f"CASE WHEN {low} = {high} THEN {low} ELSE '[' || {low} || ', ' || {high} || ']' END"


def _width_bins(plan: Plan, numbers: Numbers, columns: Sequence[Column], bins: int) -> str:
    aggregates, own = {}, {}
    for column in columns:
        name, x, finite = plan[column], numbers.value(column), numbers.finite(column)
        aggregates[f"{name}_low"] = f"COALESCE(min({finite}), 0)"
        aggregates[f"{name}_width"] = f"greatest(max({finite}) / {bins} - min({finite}) / {bins}, 1e-300)"
        place = f"floor(({x} - {name}_low) / {name}_width + 1e-9)"  # 0.3 / 0.1 is a hair below 3
        own[f"{name}_bin"] = f"CASE WHEN {x} IS NOT NULL THEN least(greatest({place}, 0), {bins - 1})::INTEGER END"
    return f"(SELECT *, {listed(*aliased(own))} FROM {plan.beside(numbers.rows, aggregates)})"


def frequency_bins(plan: Plan, numbers: Numbers, columns: Sequence[Column], bins: int) -> str:
    """A FROM item of the rows with a `bin` for each column. Equal values share a bin, so there may be fewer bins."""
    shares = [place / bins - 1e-12 for place in range(1, bins)]  # a hair low, so that rounding never takes the next row
    highs = {f"{plan[column]}_high": f"max({numbers.finite(column)})" for column in columns}
    cuts: dict[str, str] = {}
    lists, distinct, own = {}, {}, {}
    for column in columns:
        name, finite = plan[column], numbers.finite(column)
        # A cut at the greatest value would part nothing, so it moves to the value below.
        lists[f"{name}_top"] = f"max(CASE WHEN {finite} < {name}_high THEN {finite} END)"
        lists[f"{name}_quantiles"] = f"quantile_disc({finite}, {shares})"
        lowered = (
            f"list_transform({name}_quantiles, lambda cut: CASE WHEN cut < {name}_top THEN cut ELSE {name}_top END)"
        )
        distinct[f"{name}_cuts"] = f"list_sort(list_distinct({lowered}))"
        cuts |= {f"{name}_cut{place}": f"COALESCE({name}_cuts[{place}], 'inf'::DOUBLE)" for place in range(1, bins)}
        own[f"{name}_bin"] = _search(f"{name}_x", name, 0, bins - 1)
    found = plan.per_group(plan.beside(numbers.rows, highs), *aliased(lists))
    found = f"SELECT {listed(*plan.groups, *aliased(distinct))} FROM ({found})"
    table = plan.table(f"SELECT {listed(*plan.groups, *aliased(cuts))} FROM ({found})")
    values = aliased({f"{plan[column]}_x": numbers.value(column) for column in columns})
    rows = plan.joined(f"(SELECT *, {listed(*values)} FROM {numbers.rows})", table)
    return f"(SELECT *, {listed(*aliased(own))} FROM {rows})"


def _search(x: str, name: str, first: int, last: int) -> str:
    """Which of the bins from `first` to `last` holds x, or NULL if x is."""
    if last - first < 12:  # a few comparisons of whole vectors cost less than one branch
        return " + ".join([str(first), *(f"({x} > {name}_cut{place + 1})::INTEGER" for place in range(first, last))])
    middle = (first + last) // 2
    below, above = _search(x, name, first, middle), _search(x, name, middle + 1, last)
    return f"CASE WHEN {x} > {name}_cut{middle + 1} THEN {above} ELSE {below} END"
